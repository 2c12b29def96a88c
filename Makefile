RUN := tools/run
SOURCE := __init__.py plugin.py provider.py estimators.py algorithms core

.PHONY: test lint test-slow demo

test: lint
	$(RUN) pytest --numprocesses auto -m "not slow"

# mypy names modules after their folder, so it reads the checkout through the package's name.
lint:
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) sh -c 'mypy $(addprefix "$$KERNELCOVER_PACKAGE"/,$(wildcard $(SOURCE)))'

test-slow:
	$(RUN) pytest -m slow

demo:
	$(RUN) python -m tools.demo
