"""What listens where, who may join, and what can be read on the way."""

import contextlib
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import psutil
import pytest
from clusters import EXACT, PRIVATE, X, Y, new_client, require_own_network, scatter, spying
from distributed import Client, LocalCluster, Security
from numpy.testing import assert_allclose

import ordinal_native as on
from ordinal_native.dask import DaskLGBMOrdinalClassifier

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import this file

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
JOINING = "_distributed.meeting.Meeting._call"
IN_A_ROUND = "_distributed.connections.SocketCommunicator.end_round"


def check_fit(client, **params):
    model = DaskLGBMOrdinalClassifier(client=client, **EXACT, **params).fit(*scatter(client, X, Y))
    alone = on.LGBMOrdinalClassifier(**EXACT).fit(X, Y)
    assert_allclose(model.thresholds_, alone.thresholds_, atol=1e-4)
    return model


def listening():
    """The addresses at which this process listens."""
    found = psutil.Process().net_connections("tcp")
    return {tuple(one.laddr) for one in found if one.status == psutil.CONN_LISTEN}


def note_network(communicator):
    from distributed import get_worker

    own = [
        (connection.getsockname()[:2], isinstance(connection, ssl.SSLSocket))
        for connection in communicator._sockets.values()
    ]
    get_worker().noted = listening(), own


def noted_in_training(client, **params):
    """For each of the two workers: what it listens at beyond Dask's own, and its connections."""
    before = client.run(listening)
    with spying(client, note_network, IN_A_ROUND):
        check_fit(client, **params)
    noted = client.run(lambda dask_worker: vars(dask_worker).pop("noted", None))
    return [(noted[name][0] - before[name], noted[name][1]) for name in sorted(noted)[:2]]


@pytest.mark.parametrize(
    "params",
    [{"local_listen_port": 12400}, {"machines": "127.0.0.1:12400,127.0.0.1:7000"}],
    ids=str,
)
def test_ports_can_be_fixed_and_nothing_listens_in_training(client, params):
    (first_listens, first_sockets), (second_listens, _) = noted_in_training(client, **params)
    assert first_listens == second_listens == set()
    assert first_sockets == [(("127.0.0.1", 12400), False)]


def test_a_port_that_is_taken_or_missing_is_named(client):
    with (
        socket.create_server(("127.0.0.1", 12500)),
        pytest.raises(RuntimeError, match="port 12500"),
    ):
        check_fit(client, local_listen_port=12500)
    with pytest.raises(ValueError, match=r"machines has 1 ports for 127\.0\.0\.1, where 2"):
        check_fit(client, machines=["127.0.0.1:12500"])


def call_when_open(port):
    deadline = time.monotonic() + 20
    while True:
        try:
            return socket.create_connection(("127.0.0.1", port), 20)
        except ConnectionRefusedError:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def is_dropped(connection):
    with connection, contextlib.suppress(ConnectionResetError):
        return len(b"".join(iter(lambda: connection.recv(999), b""))) < 200  # a challenge at most
    return True


def test_callers_without_the_secret_are_dropped_and_spoil_nothing(client):
    first = min(client.nthreads())
    before = client.run(listening)[first]
    with spying(client, lambda _: time.sleep(1), JOINING), ThreadPoolExecutor(1) as pool:
        training = pool.submit(check_fit, client, local_listen_port=12600)
        silent, wrong, garbled = (call_when_open(12600) for _ in range(3))
        assert client.run(listening)[first] - before == {("127.0.0.1", 12600)}
        wrong.sendall(bytes([16]) + 16 * b"x")
        garbled.sendall(b"GET / HTTP/1.1\r\n\r\n" * 9)
        training.result()
    assert all(map(is_dropped, [wrong, garbled, silent]))


def test_a_tls_cluster_encrypts_the_workers_connections():
    with new_client(security=Security.temporary(), protocol="tls") as client:
        for _, sockets in noted_in_training(client):
            assert [is_encrypted for _, is_encrypted in sockets] == [True]


def test_workers_in_separate_network_namespaces():
    require_own_network()
    worker = f"{sys.executable} -m distributed.cli.dask_worker tcp://10.77.0.1:8786"
    worker += " --nthreads 1 --no-nanny --no-dashboard --dashboard-address 127.0.0.1:0 --host"

    def run(command):
        subprocess.run(command.split(), check=True)

    with contextlib.ExitStack() as stack:
        # The scheduler's address is on a bridge, which joins a veth pair to each worker.
        run("ip link add bridge0 up type bridge")
        stack.callback(run, "ip link delete bridge0")
        run("ip address add 10.77.0.1/24 dev bridge0")
        options = PRIVATE | {"host": "10.77.0.1", "scheduler_port": 8786}
        cluster = stack.enter_context(LocalCluster(n_workers=0, **options))
        client = stack.enter_context(Client(cluster, set_as_default=False))
        for i in 2, 3:
            script = (
                f"echo; read _; ip link set lo up; ip address add 10.77.0.{i}/24 dev inner{i};"
                f"ip link set inner{i} up; exec {worker} 10.77.0.{i}"
            )
            pipes = {
                "stdin": subprocess.PIPE,
                "stdout": subprocess.PIPE,
                "stderr": subprocess.DEVNULL,
            }
            process = stack.enter_context(
                subprocess.Popen(["unshare", "-n", "sh", "-c", script], **pipes)
            )
            stack.callback(process.kill)
            process.stdout.readline()
            run(
                f"ip link add outer{i} up master bridge0 type veth "
                f"peer inner{i} netns {process.pid}"
            )
            stack.callback(run, f"ip link delete outer{i}")
            process.stdin.close()
        client.wait_for_workers(2, timeout=60)
        (_, first), (_, second) = noted_in_training(client, local_listen_port=12400)
        assert (first[0][0], second[0][0][0]) == (("10.77.0.2", 12400), "10.77.0.3")
