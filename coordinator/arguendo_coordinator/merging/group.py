"""Create groups of base models (the paper's section 3.2)."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from arguendo_coordinator.merging.extract import extract
from arguendo_coordinator.merging.space import Floats
from arguendo_coordinator.merging.table import BaseModel
from arguendo_core.bits import Indices
from arguendo_core.data.schema import Schema
from arguendo_core.errors import InputError
from arguendo_core.settings.merge import Criterion, MergeSettings

EVERYONE = "all"
PROBES = 2000
MOST_CLUSTERS = 8
# Below this mean silhouette, a clustering is commonly taken to have found no structure.
LEAST_SILHOUETTE = 0.25

Distance = Callable[[Mapping[str, BaseModel], Schema, MergeSettings, int], Floats]


def size_distances(
    models: Mapping[str, BaseModel], schema: Schema, settings: MergeSettings, seed: int
) -> Floats:
    """The difference in the number of rules."""
    sizes = np.array([len(model.rules) for model in models.values()], dtype=np.float64)
    return np.abs(sizes[:, None] - sizes)


def disagreements(
    models: Mapping[str, BaseModel], schema: Schema, settings: MergeSettings, seed: int
) -> Floats:
    """The share of generated examples, as many from each model, on which two models differ."""
    rng = np.random.default_rng(seed)
    tables = [found.table for found in extract(models, schema, settings.table_cap).values()]
    samples = []
    for table in filter(len, tables):
        weights = np.maximum(table.examples, 1e-6)
        rules = rng.choice(len(table), -(-PROBES // len(tables)), p=weights / weights.sum())
        samples.append(table.sample(rules, rng))
    if not samples:
        return np.zeros((len(tables), len(tables)))
    points = np.hstack(samples)
    answers = np.array([table.classify(points) for table in tables])
    return np.array([(answers != own).mean(axis=1) for own in answers])


DISTANCES: Mapping[Criterion, Distance] = {"size": size_distances, "agreement": disagreements}


def cluster(distances: Floats, count: int | None) -> Indices:
    """Average linkage, cut into at most `count` clusters or where the silhouette is best."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform
    from sklearn.metrics import silhouette_score

    best, best_score = np.zeros(len(distances), dtype=np.intp), LEAST_SILHOUETTE
    if not distances.any():
        return best
    tree = linkage(squareform(distances), "average")
    if count is not None:
        return np.asarray(fcluster(tree, count, "maxclust"))
    for most in range(2, min(MOST_CLUSTERS + 1, len(distances))):
        clusters = fcluster(tree, most, "maxclust")
        if 1 < clusters.max() < len(distances):
            score = silhouette_score(distances, clusters, metric="precomputed")
            if score > best_score:
                best, best_score = clusters, score
    return best


def check_groups(sites: Collection[str], settings: MergeSettings) -> None:
    if settings.groups and (left_out := sorted(set(sites) - settings.groups.keys())):
        raise InputError(f"no group is named for {', '.join(left_out)}. Put every site in a group.")


def make_groups(
    models: Mapping[str, BaseModel], schema: Schema, settings: MergeSettings, seed: int
) -> dict[str, tuple[str, ...]]:
    """Each group's sites. Clusters are numbered from the largest."""
    sites = sorted(models)
    if settings.groups:
        names = sorted({settings.groups[site] for site in sites})
        return {name: tuple(s for s in sites if settings.groups[s] == name) for name in names}
    if settings.cluster is None:
        return {EVERYONE: tuple(sites)}
    present = {site: models[site] for site in sites if models[site].rules}
    members: dict[int, list[str]] = {}
    if present:
        distances = DISTANCES[settings.cluster](present, schema, settings, seed)
        for site, number in zip(present, cluster(distances, settings.clusters), strict=True):
            members.setdefault(int(number), []).append(site)
    groups = sorted(members.values(), key=lambda group: (-len(group), group)) or [[]]
    # A site that sent no model is like no other, and is best served by the largest group.
    groups[0] += [site for site in sites if site not in present]
    return {str(number): tuple(sorted(group)) for number, group in enumerate(groups, 1)}
