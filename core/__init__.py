"""Everything that computes. Nothing here imports qgis or Qt."""
