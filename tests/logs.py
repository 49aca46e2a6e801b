"""Job output for the service's tests."""

from app.cli.demo.samples import LOST_RUNNER, sample_log

__all__ = ["COMPILE_ERROR", "CONDA", "CUSPARSE", "LOST_RUNNER", "NOTHING", "failing_test"]

CONDA = sample_log("conda")
CUSPARSE = sample_log("cusparse")
COMPILE_ERROR = "src/graph.cpp:12:5: error: 'degree' was not declared in this scope"
NOTHING = "Running the checks"


def failing_test(name="test_bandwidth", message="assert 31 == 12"):
    return sample_log("pytest").replace("test_bandwidth", name).replace("assert 31 == 12", message)
