"""The parameters of `cusparse-symbol`."""

from gpu_probes.models.parameters import Parameter, Probe, matching

_symbol = matching(r"(cusparse|CUSPARSE_)\w{1,100}|[a-z]\w{1,40}Info(_t)?", "a name from cuSPARSE")

PROBE = Probe("cusparse-symbol", {"symbol": Parameter(_symbol, required=True)})
