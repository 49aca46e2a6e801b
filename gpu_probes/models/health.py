"""The parameters of `health`."""

from gpu_probes.models.parameters import Parameter, Probe, number

PROBE = Probe("health", {"gpus": Parameter(number(1, 1024)), "min_free_percent": Parameter(number(0, 100), 10)})
