"""Reading and writing rasters: all use of GDAL."""
