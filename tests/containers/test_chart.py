"""The Helm chart, installed on a real API server, whose pods then run under Docker."""

import json
import os
import shutil
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from arguendo.launch.demo import TARGET
from arguendo_agent.service.config import AgentConfig
from arguendo_coordinator.service.config import CoordinatorConfig
from support.certificates import Authority
from support.cli import invoke
from support.composed import CONFIG, assert_ledger_matches, await_event
from support.deployment import eventually, toml
from support.images import call
from support.joined import tokens_in
from support.kubernetes import CHART, TOOLS, ControlPlane, tool
from support.pods import DockerNode

pytestmark = pytest.mark.containers

SITES = ("east", "north", "south")
CLAIM = {"accessModes": ["ReadOnlyMany"], "resources": {"requests": {"storage": "1Gi"}}}


def site_values(site, **config):
    own = {"name": site, "coordinator": "hub:7300", "data": {"path": f"/data/{site}.csv"}}
    return {
        "role": "site",
        "tls": {"secret": site},
        "data": {"persistentVolumeClaim": {"claimName": f"table-{site}"}},
        "config": own | config,
    }


def secret(name, tls):
    pems = {path.name: path.read_text() for path in tls.values()}
    return {"metadata": {"name": name}, "stringData": pems}


@pytest.fixture(scope="module")
def plane(tmp_path_factory, unavailable):
    if not all(map(tool, TOOLS)):
        unavailable(f"it needs {', '.join(TOOLS)}: see CONTRIBUTING.md")
    with ControlPlane(tmp_path_factory.mktemp("plane")) as plane:
        plane.start()
        yield plane


@pytest.fixture(scope="module")
def study(demo, demo_tables, plane, environment, tmp_path_factory, unavailable):
    """One release for the coordinator, called hub, and one for each site, all running."""
    if os.geteuid():
        unavailable("giving a pod's files to its group needs root")
    folder = tmp_path_factory.mktemp("node")
    authority = Authority(folder)
    operator = authority.enrol("operator", "ada")
    keys = {site: authority.enrol("site", site) for site in SITES}
    keys["hub"] = authority.enrol("coordinator")
    policy = {"groups": "study", "allow_exact": True}  # stored values, after the upgrade step
    values = {site: site_values(site, policy=policy) for site in SITES}
    values["hub"] = {
        "role": "coordinator",
        "tls": {"secret": "hub"},
        "roster": authority.roster.read_text(),
        "metrics": {"enabled": True},
    }
    image = dict(zip(("repository", "tag"), environment["ARGUENDO_IMAGE"].split(":"), strict=True))
    values = {name: own | {"image": image} for name, own in values.items()}
    with DockerNode(plane, folder) as node:
        node.start()
        for table in demo_tables:
            claim = {"metadata": {"name": f"table-{table.stem}"}, "spec": CLAIM}
            assert plane.send("POST", "persistentvolumeclaims", body=claim)[0] == 201
            shutil.copy(table, node.claim(f"table-{table.stem}"))

        def install(name):
            assert plane.send("POST", "secrets", body=secret(name, keys[name]))[0] == 201
            plane.release(name, values[name])
            eventually(lambda: plane.get("pods", f"{name}-0"))
            node.run(f"{name}-0")

        with ThreadPoolExecutor() as pool:
            list(pool.map(install, values))
        for site in SITES:
            await_event(node.containers[f"{site}-0"], "connected")
        link = {"coordinator": f"{node.address('hub-0')}:7300", "tls": operator}
        (folder / "operator.toml").write_text(toml(link))

        def operate(*arguments):
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("grpc_proxy", "")
                done = invoke(*arguments, "--config", folder / "operator.toml")
            assert done.exit_code == 0, done.stderr
            return done.stdout

        operate("submit", "--target", TARGET, "--exact", "--out", folder / "result")
        yield SimpleNamespace(
            node=node, authority=authority, values=values, operate=operate, result=folder / "result"
        )


def test_a_coordinator_and_three_sites_give_the_model_that_run_gives(study, sealed_by_run):
    assert (study.result / "model.json").read_bytes() == (sealed_by_run / "model.json").read_bytes()


def test_the_level_that_admitted_the_pods_refuses_one_that_is_less_confined(study, plane):
    spec = plane.get("pods", "north-0")["spec"]
    del spec["containers"][0]["securityContext"]["capabilities"]
    status, text = plane.send("POST", "pods", body={"metadata": {"name": "lax"}, "spec": spec})
    assert (status, "violates PodSecurity" in text) == (403, True)


def allowed(plane, name, direction):
    policy = plane.get("networkpolicies", name)["spec"]
    assert policy["policyTypes"] == ["Ingress", "Egress"]
    labels = {pod["metadata"]["name"]: pod["metadata"]["labels"] for pod in plane.get("pods")}
    selector = policy["podSelector"]["matchLabels"].items()
    assert [pod for pod in labels if selector <= labels[pod].items()] == [f"{name}-0"]
    return {port["port"] for rule in policy.get(direction, ()) for port in rule["ports"]}


def test_a_site_takes_no_connection_and_the_coordinator_makes_none(study, plane):
    assert plane.get("services", "north") is None
    assert allowed(plane, "north", "ingress") == allowed(plane, "hub", "egress") == set()
    assert allowed(plane, "north", "egress") == {7300, 53}
    assert allowed(plane, "hub", "ingress") == {7300, 9300}


def test_a_site_with_a_port_a_proxy_a_database_and_its_own_claim_is_admitted(plane):
    database = {"database": "postgresql://reader@db/clinic", "table": "visits"}
    policy = {"allow_rows": True, "row_budget": 2_000_000, "columns": ['a "b": {{c}}', "Größe"]}
    config = {"advertise": "west.example.org:443", "proxy": "http://proxy:3128", "policy": policy}
    values = site_values("west", data=database, **config) | {
        "data": {},
        "tls": {"secret": "west", "ca": "ca.crt", "cert": "tls.crt", "key": "tls.key"},
        "state": {"existingClaim": "restored"},
        "service": {"type": "LoadBalancer", "port": 443},
        "env": [{"name": "PGPASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "p"}}}],
        "networkPolicy": {"extraEgress": [{"ports": [{"port": 5432}]}]},
    }
    plane.release("west", values)
    volumes = eventually(lambda: plane.get("pods", "west-0"))["spec"]["volumes"]
    claims = [v["persistentVolumeClaim"]["claimName"] for v in volumes if v["name"] == "state"]
    assert claims == ["restored"]
    assert allowed(plane, "west", "ingress") == {7301}
    assert allowed(plane, "west", "egress") == {3128, 53, 5432}
    written = tomllib.loads(plane.get("configmaps", "west")["data"]["config.toml"])
    assert written["policy"] == policy
    assert AgentConfig.model_validate(written).listen == "0.0.0.0:7301"


def test_a_site_joins_by_a_token_and_starts_again_once_that_is_gone(study, plane, environment):
    node, lead = study.node, study.node.folder / "lead"
    assert invoke("init", "--address", "lead:7400", "--out", lead).exit_code == 0
    config = ["--config", lead / "coordinator/config.toml"]
    (token,) = tokens_in(invoke("invite", "invited", *config))
    node.containers["lead"] = call(
        *("docker", "run", "--detach", "--network", node.network, "--network-alias", "lead"),
        *(
            "--no-healthcheck",
            "-v",
            f"{lead}/coordinator:/etc/arguendo",
            "-v",
            f"{lead}/ca:/etc/ca",
        ),
        *(environment["ARGUENDO_IMAGE"], "coordinator", "--config", CONFIG),
    ).strip()
    own = {"metadata": {"name": "invitation"}, "stringData": {"token": f"{token}\n"}}
    assert plane.send("POST", "secrets", body=own)[0] == 201
    values = study.values["north"] | {"tls": {}, "join": {"secret": "invitation"}}
    values["config"] = values["config"] | {"name": "invited", "coordinator": "lead:7400"}
    plane.release("invited", values)
    eventually(lambda: plane.get("pods", "invited-0"))
    assert allowed(plane, "invited", "egress") == {7400, 7401, 53}
    await_event(node.containers["lead"], "door open")
    node.run("invited-0")
    key = await_event(node.containers["lead"], "site connected", site="invited")["key"]
    assert key[:16] in invoke("invite", *config).stdout
    assert "from_coordinator = true" in node.execute("invited-0", "cat", CONFIG)
    assert plane.send("DELETE", "secrets", "invitation")[0] == 200
    node.remove("invited-0")
    node.run("invited-0")
    await_event(node.containers["invited-0"], "connected")
    node.remove("invited-0", "lead")


def test_a_new_secret_and_a_new_roster_hold_with_no_restart(study, plane):
    node, pod = study.node, plane.get("pods", "hub-0")["metadata"]["uid"]
    renewed = secret("north", study.authority.enrol("site", "north", days=3))
    assert plane.send("PUT", "secrets", "north", renewed)[0] == 200
    study.authority.command("remove", "site", "south")
    plane.release("hub", study.values["hub"] | {"roster": study.authority.roster.read_text()})
    for name in ("north-0", "hub-0"):
        node.project(name)
    await_event(node.containers["hub-0"], "site dropped", site="south")
    await_event(node.containers["hub-0"], "site's certificate expiring", site="north")
    assert "expires in 3 days" in study.operate("sites")
    assert plane.get("pods", "hub-0")["metadata"]["uid"] == pod
    config = tomllib.loads(plane.get("configmaps", "hub")["data"]["config.toml"])
    assert CoordinatorConfig.model_validate(config).metrics_listen == "0.0.0.0:9300"


def test_a_site_without_its_coordinator_is_alive_but_not_ready(study):
    node = study.node
    assert node.passes("hub-0", "startupProbe")
    assert node.passes("east-0", "readinessProbe")
    node.remove("hub-0")
    await_event(node.containers["east-0"], "not connected")
    assert node.passes("east-0", "livenessProbe")
    assert not node.passes("east-0", "readinessProbe")


def test_a_new_config_replaces_the_pod_and_the_ledger_outlasts_it_and_the_release(study, plane):
    node, values = study.node, study.values["east"]
    old = plane.get("pods", "east-0")["metadata"]["uid"]
    plane.release("east", values | {"config": values["config"] | {"policy": {"min_group": 9}}})
    eventually(lambda: (pod := plane.get("pods", "east-0")) and pod["metadata"]["uid"] != old)
    node.remove("east-0")
    node.run("east-0")
    assert "min_group = 9\n" in node.execute("east-0", "cat", CONFIG)
    ledger = json.loads(node.execute("east-0", "arguendo", "ledger", "--json", "--config", CONFIG))
    metrics = json.loads((study.result / "metrics.json").read_text())
    assert_ledger_matches(ledger["runs"][0], metrics, "east")
    plane.helm("uninstall", "east")
    assert plane.get("statefulsets", "east") is None
    claim = plane.get("persistentvolumeclaims", "state-east-0")["metadata"]
    assert not {"deletionTimestamp", "ownerReferences"} & claim.keys()


@pytest.mark.parametrize(
    ("kind", "source", "added"),
    [
        ("persistentVolumeClaim", {"claimName": "table"}, {"readOnly": True}),
        ("persistentVolumeClaim", {"claimName": "table", "readOnly": False}, {"readOnly": True}),
        ("csi", {"driver": "files.example.org"}, {"readOnly": True}),
        ("configMap", {"name": "table"}, {}),
    ],
)
def test_the_data_is_attached_read_only_whatever_the_values_say(unavailable, kind, source, added):
    if not tool("helm"):
        unavailable("it needs helm: see CONTRIBUTING.md")
    command = [tool("helm"), "template", "north", CHART, "--values", "-"]
    values = json.dumps(site_values("north") | {"data": {kind: source}})
    done = subprocess.run(command, input=values, capture_output=True, text=True, check=True)
    (volume,) = (line for line in done.stdout.splitlines() if '"name":"data"' in line)
    assert json.loads(volume.strip(" -")) == {"name": "data", kind: source | added}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"role": "agent"}, "role"),
        ({"role": "coordinator", "config": {}}, "needs a roster"),
        ({"tls": {}}, "set tls.secret"),
        ({"join": {"secret": "invitation"}}, "and not both"),
        ({"data": {}}, "needs a volume"),
        ({"netwrokPolicy": {}}, "netwrokPolicy"),
        (site_values("north", name=""), "needs config.name"),
        (site_values("north", state="/tmp/state"), "the chart sets config.state"),
        (site_values("north", coordinator="hub"), "must end in :PORT"),
    ],
)
def test_a_mistake_in_the_values_is_named(plane, changes, message):
    command = [tool("helm"), "template", "north", CHART, "--values", "-"]
    values = json.dumps(site_values("north") | changes)
    done = subprocess.run(command, input=values, capture_output=True, text=True)
    assert (done.returncode, message in done.stderr) == (1, True)
