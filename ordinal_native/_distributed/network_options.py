"""LightGBM's parameters for a cluster, and the options that cannot work on one."""

import numbers
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

from .._lightgbm.parameters import Params
from .._lightgbm.private_api import main_names

NETWORK_PARAMS = "machines", "local_listen_port", "time_out", "tree_learner"
_DEFAULT_MINUTES, _HIGHEST_PORT = 10, 65535
# Options that the distributed learners would ignore or get wrong, with the values that they can do.
_LIMITS: dict[str, tuple[object, ...]] = {
    "tree_learner": ("data", "data_parallel", "voting", "voting_parallel"),
    "monotone_constraints_method": ("basic",),
    "device_type": ("cpu",),
    **dict.fromkeys(
        ("linear_tree", "use_quantized_grad", "forcedsplits_filename", "metric"), (False, "")
    ),
    **dict.fromkeys(("cegb_penalty_feature_coupled", "cegb_penalty_feature_lazy"), ()),
    "interaction_constraints": (),  # they crash the data-parallel learner
    **dict.fromkeys(("num_machines", "machine_list_filename", "thresholds_by"), ()),
    "validation": ("random",),  # no worker knows which rows are the last: give an eval_set
}


def check_possible(given: Params) -> None:
    """Refuse, by the user's names for them, the parameters that a cluster cannot honour."""
    for name, value in given.items():
        allowed = _LIMITS.get(main_names().get(name, name))
        is_allowed = allowed is None or (isinstance(value, str | int) and value in allowed)
        if not (is_allowed or value is None):
            raise ValueError(f"{name}={value!r} is not possible on a cluster: remove it.")


class NetworkOptions(NamedTuple):
    """How long the workers wait for each other, and at which ports."""

    seconds: float
    first_port: int  # on each host; 0 for any
    ports_by_host: dict[str, list[int]]  # empty unless ``machines`` is given

    @classmethod
    def of(cls, params: Params) -> Self:
        """Read the `NETWORK_PARAMS` among some that have their main names."""
        minutes, port = params.get("time_out", _DEFAULT_MINUTES), params.get("local_listen_port", 0)
        if not (isinstance(minutes, numbers.Real) and 0 < float(minutes) < 1e6):
            raise ValueError(
                f"time_out={minutes!r} is not valid: give a positive number of minutes."
            )
        if not (isinstance(port, numbers.Integral) and 0 <= int(port) <= _HIGHEST_PORT):
            raise ValueError(f"local_listen_port={port!r} is not valid: give a port's number.")
        machines, ports_by_host = params.get("machines", []), defaultdict(list)
        for place in machines.split(",") if isinstance(machines, str) else machines:
            host, _, number = str(place).strip().rpartition(":")
            if not (host and number.isdecimal() and int(number) <= _HIGHEST_PORT):
                raise ValueError(f"machines holds {place!r}: list host:port for each worker.")
            ports_by_host[host.strip("[]")].append(int(number))
        return cls(60 * float(minutes), int(port), dict(ports_by_host))

    def ports_on(self, hosts: Sequence[str]) -> list[int]:
        """Return a port for each worker, given its host."""
        ports = []
        for i, host in enumerate(hosts):
            earlier, listed = hosts[:i].count(host), self.ports_by_host.get(host, [])
            if self.ports_by_host and earlier >= len(listed):
                raise ValueError(
                    f"machines has {len(listed)} ports for {host}, where {hosts.count(host)} "
                    "workers hold rows: list host:port for each worker."
                )
            ports.append(
                listed[earlier] if listed else self.first_port and self.first_port + earlier
            )
        return ports
