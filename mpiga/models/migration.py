"""One exchange of migrants: who leaves, along which edges, and who makes way."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter

from mpiga.algorithms.workspace import Workspace
from mpiga.core.arrays import Array, Table
from mpiga.core.population import Population
from mpiga.core.ranking import grade
from mpiga.core.settings import AnyCase, Count, Natural, Settings
from mpiga.core.streams import EMIGRATION, IMMIGRATION, PURPOSES, ROUTING, keys_for, uniforms
from mpiga.models.exchange import Exchange, routes
from mpiga.models.topology import Named, Topology, edges, in_order
from mpiga.replacement import Replacement, Worst
from mpiga.replacement.base import Competition
from mpiga.schedules import Rate, Step
from mpiga.selection import Best, Selection
from mpiga.selection.base import Contenders


def _name_or_edges(given: Any) -> Any:
    """A union would report a misspelled name as not being a list."""
    return TypeAdapter(AnyCase[Named]).validate_python(given) if isinstance(given, str) else given


class Policy(Settings):
    count: Count = 8
    topology: Annotated[Topology, BeforeValidator(_name_or_edges)] = "ring"
    interval: Count = 10
    migrants: Natural = 1
    emigrants: Selection = Field(default=Best(), kw_only=True)
    replacement: Replacement = Field(default=Worst(), kw_only=True)
    asynchronous: bool = Field(default=False, kw_only=True)
    move: bool = Field(default=False, kw_only=True)
    probability: Rate = Field(default=1.0, kw_only=True)
    accept: AnyCase[Literal["always", "better_than_mean", "boltzmann"]] = Field(default="always", kw_only=True)
    temperature: Step = Field(default=1.0, kw_only=True)


class Immigrants(NamedTuple):
    """Those that have reached a rank's islands, and have not yet been admitted."""

    arrivals: Population  # by island, with a blank one after them
    line: Array  # of each
    entrants: Array  # the places in that list that each island may fill
    is_crowded: bool  # more have come than may enter


class Network:
    """The messages along a set of edges."""

    def __init__(self, workspace: Workspace, sources: Array, targets: Array, policy: Policy) -> None:
        lines, size, migrants = workspace.tile.ys, workspace.tile.tiling.shape[1], policy.migrants
        leaving, coming = ((lines.start <= ends) & (ends < lines.stop) for ends in (sources, targets))
        # Emigrants are listed by island, and arrivals by edge, with a blank one after them.
        sent = np.add.outer((sources[leaving] - lines.start) * migrants, np.arange(migrants)).ravel()
        self.line = (targets[coming] - lines.start).repeat(migrants)
        receivers, senders = (workspace.tile.tiling.owner(ends * size) for ends in (targets[leaving], sources[coming]))
        outward, inward = (
            routes(receivers.repeat(migrants), sent),
            routes(senders.repeat(migrants), np.arange(len(self.line))),
        )
        self.exchange = Exchange(workspace.owners, workspace.population, outward, inward)
        self.arrivals = workspace.population.blank(len(self.line) + 1)
        self.has_sent = np.isin(np.arange(lines.start, lines.stop), sources)

        most = int(np.bincount(targets).max(initial=0)) * migrants
        places = migrants if policy.move else max(migrants, min(most, size // 2))
        self.is_crowded = most > places
        counts = np.bincount(self.line, minlength=len(lines))[:, None]
        self.entrants = np.where(
            np.arange(places) < counts, counts.cumsum()[:, None] - counts + np.arange(places), len(self.line)
        )

    @property
    def immigrants(self) -> Immigrants:
        return Immigrants(self.arrivals, self.line, self.entrants, self.is_crowded)


class Migration:
    def __init__(self, policy: Policy, workspace: Workspace) -> None:
        self._workspace = workspace
        self._pools = workspace.tile.lines
        self._islands = np.arange(workspace.tile.ys.start, workspace.tile.ys.stop)
        self._edges = edges(policy.topology, policy.count)
        self._under_way: tuple[Network, Population] | None = None
        self._fixed = Network(workspace, *self._edges, policy)

    def send(self, policy: Policy, generation: int) -> Array:
        """Returns the emigrants' rows. All leave before any arrive, so no one travels two hops at once."""
        workspace, network = self._workspace, self._network(policy, generation)
        contenders = Contenders(
            workspace.population.cost, self._pools, keys_for(workspace.seed, EMIGRATION, generation, self._islands)
        )
        rows = policy.emigrants.at(generation).select_distinct(contenders, policy.migrants)
        self._under_way = network, workspace.population.take(rows.ravel())
        network.exchange.start(self._under_way[1])
        return np.where(network.has_sent[:, None], rows, -1) if policy.move else rows

    def receive(self) -> Immigrants | None:
        """Those that were last sent, unless they have been received."""
        if not self._under_way:
            return None
        (network, emigrants), self._under_way = self._under_way, None
        network.exchange.finish(emigrants, network.arrivals)
        return network.immigrants

    def screen(self, policy: Policy, generation: int, immigrants: Immigrants) -> Array:
        """The costs of the arrivals, with NaN for those that `accept` turns away."""
        cost = immigrants.arrivals.cost.copy()
        cost[-1] = np.nan
        if policy.accept != "always":
            cost[:-1][~self._is_welcome(policy, generation, immigrants.arrivals, immigrants.line)] = np.nan
        return cost

    def admit(self, policy: Policy, generation: int, immigrants: Immigrants, cost: Array, vacated: Array) -> Array:
        """Returns the rows that immigrants have taken."""
        population = self._workspace.population
        replacement = policy.replacement.at(generation)
        keys = keys_for(self._workspace.seed, IMMIGRATION, generation, self._islands)
        entrants = immigrants.entrants
        if immigrants.is_crowded or policy.accept != "always" or replacement.accept != "always":
            entrants = best_entrants(immigrants, cost)
        competition = Competition(population, population.cost, self._pools, keys, immigrants.arrivals, cost)
        places = replacement.places(competition, entrants)
        return replacement.admit(
            competition, entrants, np.where(vacated < 0, places, vacated) if policy.move else places
        )

    def _network(self, policy: Policy, generation: int) -> Network:
        if policy.probability == 1 and policy.topology != "random":
            return self._fixed
        everyone = np.arange(policy.count)
        chance, way = uniforms(keys_for(self._workspace.seed, ROUTING, generation, everyone), 2).T
        sources, targets = self._edges
        if policy.topology == "random":
            others = (everyone + 1 + (way * (policy.count - 1)).astype(np.int64)) % policy.count
            sources, targets = in_order(everyone, others, policy.count)
        used = chance[sources] < policy.probability
        return Network(self._workspace, sources[used], targets[used], policy)

    def _is_welcome(self, policy: Policy, generation: int, arrivals: Population, line: Array) -> Array:
        grades = grade(self._workspace.population.cost, self._pools)
        advantage = grades.mean[line] - grades.of(arrivals.cost[:-1], line)
        if policy.accept == "boltzmann":
            keys = keys_for(self._workspace.seed, IMMIGRATION + PURPOSES, generation, self._islands)
            turn = np.arange(len(line)) - line.searchsorted(line)
            advantage -= policy.temperature * np.log(uniforms(keys, int(turn.max(initial=0)) + 1)[line, turn])
        welcome: Array = advantage > 0
        return welcome


def best_entrants(immigrants: Immigrants, cost: Array) -> Array:
    entrants: Array = np.append(np.lexsort((cost[:-1], immigrants.line)), len(immigrants.line))[immigrants.entrants]
    return entrants


class ImmigrantQueue:
    """Immigrants that enter at the next exchange. They are saved, in a fixed number of places on each island."""

    def __init__(self, policy: Policy, workspace: Workspace, state: Table) -> None:
        most = int(np.bincount(edges(policy.topology, policy.count)[1]).max(initial=3)) * policy.migrants
        lines = len(workspace.tile.ys)
        self._places = max(policy.migrants, min(most, workspace.tile.tiling.shape[1] // 2))
        count = lines * self._places
        waiting = workspace.population.blank(count + 1)
        for name, column in waiting.columns.items():
            column[:] = np.nan if name == "cost" else 0
            state[f"waiting_{name}"] = column[:count].reshape(lines, self._places, *column.shape[1:])
        rows = np.arange(count)
        self.immigrants = Immigrants(waiting, rows // self._places, rows.reshape(lines, -1), True)

    def put(self, immigrants: Immigrants | None) -> None:
        if immigrants:
            immigrants.arrivals.cost[-1] = np.nan
            entrants = best_entrants(immigrants, immigrants.arrivals.cost)[:, : self._places]
            rows = self.immigrants.entrants[:, : entrants.shape[1]]
            self.empty()
            self.immigrants.arrivals.copy(rows.ravel(), immigrants.arrivals, entrants.ravel())

    def empty(self) -> None:
        self.immigrants.arrivals.cost[:] = np.nan
