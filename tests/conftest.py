import os

import pytest
from hypothesis import settings

from support.runs import CHEAP, Mapped
from support.scenes import make_scene
from tools.headless import run_algorithm, start_qgis

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_profile(tmp_path_factory):
    os.environ["QGIS_CUSTOM_CONFIG_PATH"] = str(tmp_path_factory.mktemp("profile"))


@pytest.fixture(scope="session")
def qgis_app():
    return start_qgis()[0]


@pytest.fixture
def run(qgis_app):
    """`run("svmensemble", INPUT=...)` gives the results; `run.log` is the last run's log."""
    from qgis.core import QgsProcessingFeedback

    def run(name, feedback=None, **parameters):
        feedback = feedback or QgsProcessingFeedback()
        try:
            return run_algorithm(name, feedback, **parameters)
        finally:
            run.log = feedback.textLog()

    return run


@pytest.fixture
def refused(run):
    """`refused("part of the message", "svmensemble", INPUT=...)` expects the run to fail."""
    from qgis.core import QgsProcessingException

    def refused(pattern, name, **parameters):
        with pytest.raises(QgsProcessingException, match=pattern) as raised:
            run(name, **parameters)
        assert "Traceback" not in str(raised.value)

    return refused


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    """Three classes in four bands. Tests share it, and must not change its files."""
    return make_scene(tmp_path_factory.mktemp("scene"))


@pytest.fixture(scope="session")
def classify(qgis_app, scene, tmp_path_factory):
    """`classify(INPUT=...)` is a cheap `svmensemble` of `scene`, but for what is given."""
    from qgis.core import QgsProcessingFeedback

    def classify(feedback=None, **changes):
        folder, feedback = tmp_path_factory.mktemp("run"), feedback or QgsProcessingFeedback()
        outputs = {"OUTPUT": folder / "map.tif", "OUTPUT_UNCERTAINTY": folder / "doubt.tif"}
        parameters = {**scene.inputs, **CHEAP, **outputs, **changes}
        return Mapped.of(run_algorithm("svmensemble", feedback, **parameters), feedback.textLog())

    return classify


@pytest.fixture(scope="session")
def clean(classify, tmp_path_factory):
    """`scene` as `classify` maps it, with the model."""
    return classify(OUTPUT_MODEL=tmp_path_factory.mktemp("clean") / "model.kcm")


@pytest.fixture
def not_classified(refused, scene, tmp_path):
    """`not_classified("part of the message", INPUT=...)` also expects no map."""

    def not_classified(pattern, **changes):
        parameters = {**scene.inputs, **CHEAP, "OUTPUT": tmp_path / "refused.tif", **changes}
        refused(pattern, "svmensemble", **parameters)
        assert not (tmp_path / "refused.tif").exists()

    return not_classified


@pytest.fixture
def project(qgis_app):
    """The current project, emptied afterwards."""
    from qgis.core import QgsProject

    yield QgsProject.instance()
    QgsProject.instance().clear()
