"""contrib/kubernetes: a real control plane makes its pod, and a real kubelet runs that."""

import io
import json
import re
import shutil
import tarfile

import pytest
import yaml
from rig.debian import cached, tool
from rig.guest import Guest
from rig.machine import wait_until
from rig.paths import BUILD, ROOT
from rig.specs import SPECS
from rig.watching import LABEL, SAMPLE

MANIFEST = ROOT / "contrib/kubernetes/whylat.yml"
PACKAGES = ("etcd", *(f"kubernetes-{part}=1.34" for part in ("server", "client", "node")))
API = "https://127.0.0.1:6443"
NODE = {"apiVersion": "v1", "kind": "Node",
        "metadata": {"name": "node1", "labels": {"kubernetes.io/os": "linux"}}}
CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
cni.bin_dir = "/usr/lib/cni"
"""
NETWORK = {"cniVersion": "0.4.0", "name": "pods", "type": "ptp",
           "ipam": {"type": "host-local", "subnet": "198.51.100.0/24"}}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "staticPodPath": "/etc/pods", "enableServer": False, "address": "127.0.0.1",
    "readOnlyPort": 10255, "resolvConf": "", "makeIPTablesUtilChains": False,
    "localStorageCapacityIsolation": False, "authorization": {"mode": "AlwaysAllow"},
    "authentication": {"webhook": {"enabled": False}}}
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def programs():
    return cached("kubernetes", PACKAGES, lambda folder: tool(
        "micromamba", "create", "-y", "-p", folder / "env", "--override-channels", "-c",
        "conda-forge", *PACKAGES)) / "env/bin"


def start_control_plane(host, programs):
    """In a network namespace of its own. Gives the start of a kubectl command line."""
    (host.directory / "tokens").write_text("token,admin,1,system:masters\n")
    keeper = host.spawn("unshare", "--net", "sh", "-ec", f"""
        PATH={programs}:$PATH; ip link set lo up
        openssl genrsa -out key; export KUBECONFIG=config
        kubectl config set-cluster test --server {API} --insecure-skip-tls-verify
        kubectl config set-credentials admin --token token
        kubectl config set-context test --cluster test --user admin
        kubectl config use-context test
        etcd --unsafe-no-fsync &
        kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 \\
            --advertise-address 192.0.2.1 --endpoint-reconciler-type none --cert-dir certificates \\
            --token-auth-file tokens --service-account-key-file key \\
            --service-account-signing-key-file key --service-account-issuer {API} &
        until kubectl --cache-dir cache get --raw /readyz; do sleep 1; done
        kube-controller-manager --kubeconfig config --secure-port 0 --leader-elect=false \\
            --controllers daemonset,serviceaccount &
        echo; echo is ready; wait""")
    keeper.wait_for("^is ready", timeout=200)
    return ("nsenter", "--net", "-t", keeper.pid, programs / "kubectl", "--kubeconfig", "config",
            "--cache-dir", "cache")


def test_the_control_plane_takes_the_manifest_and_makes_a_pod(host, programs):
    kubectl = start_control_plane(host, programs)
    (host.directory / "node.json").write_text(json.dumps(NODE))
    applied = host.run(*kubectl, "apply", "--validate=strict", "--warnings-as-errors", "-f",
                       "node.json", "-f", MANIFEST)
    assert applied.stdout.count("created") == 4
    (pod,) = wait_until(
        lambda: host.run(*kubectl, "get", "pods", "-n", "whylat", "-o", "json").json()["items"],
        "the DaemonSet's pod", interval=1)
    assert [volume["name"] for volume in pod["spec"]["volumes"]] == ["cgroups", "recordings"]
    host.run(*kubectl, "get", "networkpolicy", "-n", "whylat", "whylat")


def write_images(path):
    """The image of `make image`, and the same files as the one that holds a pod's namespaces."""
    (built,) = BUILD.glob("dist/whylat-*-x86_64-image.tar")
    with tarfile.open(built) as source, tarfile.open(path, "w") as archive:
        files = {name: source.extractfile(name).read() for name in source.getnames()}
        pause = {"Entrypoint": ["/bin/busybox", "sleep", "1000000"]}
        files["pause.json"] = json.dumps(
            json.loads(files["config.json"]) | {"config": pause}).encode()
        (image,) = json.loads(files["manifest.json"])
        files["manifest.json"] = json.dumps([
            image, image | {"Config": "pause.json", "RepoTags": ["localhost/pause:1"]}]).encode()
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def start_node(guest, programs, pods):
    """A kubelet without a control plane, on containerd."""
    # The guest reads the build folder through a cache, and the test's folder without one.
    kubelet = shutil.copy(programs / "kubelet", BUILD)
    write_images(guest.directory / "images.tar")
    guest.sh("mount --make-rshared /; modprobe overlay; mkdir -p /etc/pods /etc/cni/net.d")
    guest.write("/etc/containerd.toml", CONTAINERD)
    guest.write("/etc/cni/net.d/pods.conf", json.dumps(NETWORK))
    guest.write("/etc/kubelet.json", json.dumps(KUBELET))
    for name, spec in pods.items():
        guest.write(f"/etc/pods/{name}.json", json.dumps(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}))
    guest.spawn("containerd", "--config", "/etc/containerd.toml").wait_for("booted", timeout=200)
    guest.run("ctr", "-n", "k8s.io", "images", "import", "images.tar", timeout=300)
    return guest.spawn(kubelet, "--config", "/etc/kubelet.json", "--node-ip", guest.address)


def get(guest, url):
    return guest.run("/busybox", "wget", "-qO-", url, status=None).stdout


def ready_pods(guest, count):
    listed = json.loads(get(guest, "http://127.0.0.1:10255/pods") or "{}").get("items") or []
    ready = {pod["spec"]["containers"][0]["name"]: pod for pod in listed
             if any(each["ready"] for each in pod["status"].get("containerStatuses", []))}
    return len(ready) == count and ready


def workloads(guest, pod, metric, **wanted):
    """The labels of the rows that have risen."""
    text = get(guest, f"http://{pod['status']['podIP']}:9747/metrics")
    rows = [dict(LABEL.findall(labels)) for name, labels, value in SAMPLE.findall(text)
            if name == f"whylat_workload_{metric}_total" and float(value)]
    return [row for row in rows if wanted.items() <= row.items()]


def test_a_kubelet_runs_the_pod_and_it_names_a_throttled_one(tmp_path, programs):
    *_, daemon_set = yaml.safe_load_all(MANIFEST.read_text())
    spec = daemon_set["spec"]["template"]["spec"]
    spinner = {"name": "spinner", "image": spec["containers"][0]["image"],
               "command": ["sh", "-c", "while :; do :; done"],
               "resources": {"limits": {"cpu": "200m"}}}
    # Its own guest, since a kubelet leaves cgroups, mounts and sysctls changed.
    with Guest(SPECS["6.12"], tmp_path, "node1") as guest:
        kubelet = start_node(guest, programs, {"whylat": spec, "app": {"containers": [spinner]}})
        try:
            pods = wait_until(lambda: ready_pods(guest, 2), "both pods", timeout=400, interval=3)
            for name, metric, kind in [("spinner", "lost_seconds", "throttled"),
                                       ("spinner", "events", "timer"),
                                       ("whylat", "events", "timer")]:
                uid = pods[name]["metadata"]["uid"]
                container = pods[name]["status"]["containerStatuses"][0]["containerID"][-64:]
                row, *_ = wait_until(
                    lambda: workloads(guest, pods["whylat"], metric, kind=kind,
                                      container_id=container[:12]),
                    f"{metric} of {name}", timeout=200, interval=3)
                assert (row["pod_uid"], row["cgroup"]) == (
                    uid, f"/kubepods/burstable/pod{uid}/{container}")
        finally:
            log = guest.sh("cat /var/log/pods/*whylat*/*/*.log", status=None).stdout
            print(kubelet.stderr[-6000:], log[:3000], sep="\n")

        assert pods["whylat"]["status"]["containerStatuses"][0]["restartCount"] == 0
        assert re.search(r"sh\[\d+\] in container \w+: throttled", log)
        pid = guest.run("pgrep", "-ox", "whylat").stdout.strip()
        assert re.search(r"CapEff:\s+000000c000000000\n.*Seccomp:\s+2",
                         guest.read(f"/proc/{pid}/status"), re.DOTALL)
        assert len(set(guest.run("readlink", "/proc/self/ns/cgroup",
                                 f"/proc/{pid}/ns/cgroup").stdout.split())) == 2
        assert not get(guest, f"http://{guest.address}:9747/metrics")
        wait_until(lambda: guest.run("ls", f"/proc/{pid}/root/var/lib/whylat/flights").stdout,
                   "a flight recording", interval=1)
