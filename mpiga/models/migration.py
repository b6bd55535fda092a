"""One exchange of migrants: who leaves, along which edges, and who makes way."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter

from mpiga.algorithms import Workspace
from mpiga.core.arrays import Array
from mpiga.core.population import Population
from mpiga.core.ranking import grade
from mpiga.core.settings import AnyCase, Count, Natural, Settings
from mpiga.core.streams import EMIGRATION, IMMIGRATION, PURPOSES, ROUTING, keys_for, uniforms
from mpiga.models.exchange import Exchange, routes
from mpiga.models.topology import Named, Topology, edges, in_order
from mpiga.parallel.comm import Comm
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
    """Immigrants at the door."""

    arrivals: Population  # by island, with a blank one after them
    line: Array  # of each
    entrants: Array  # the places in that list that each island may fill
    is_crowded: bool  # more have come than may enter


class Network:
    """The messages along a set of edges."""

    def __init__(self, share: Workspace, owners: Comm, sources: Array, targets: Array, policy: Policy) -> None:
        lines, size, migrants = share.tile.ys, share.tile.tiling.shape[1], policy.migrants
        leaving, coming = ((lines.start <= ends) & (ends < lines.stop) for ends in (sources, targets))
        # Emigrants are listed by island, and arrivals by edge, with a blank one after them.
        sent = np.add.outer((sources[leaving] - lines.start) * migrants, np.arange(migrants)).ravel()
        self.line = (targets[coming] - lines.start).repeat(migrants)
        receivers, senders = (share.tile.tiling.owner(ends * size) for ends in (targets[leaving], sources[coming]))
        outward, inward = (
            routes(receivers.repeat(migrants), sent),
            routes(senders.repeat(migrants), np.arange(len(self.line))),
        )
        self.exchange = Exchange(owners, share.population, outward, inward)
        self.arrivals = share.population.blank(len(self.line) + 1)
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
    def __init__(self, policy: Policy, share: Workspace, owners: Comm) -> None:
        self._share, self._owners, self._pools = share, owners, share.tile.lines
        self._islands = np.arange(share.tile.ys.start, share.tile.ys.stop)
        self._edges = edges(policy.topology, policy.count)
        self._under_way: tuple[Network, Population] | None = None
        self._fixed = Network(share, owners, *self._edges, policy)

    def send(self, policy: Policy, generation: int) -> Array:
        """Returns the emigrants' rows. All leave before any arrive, so no one travels two hops at once."""
        share, network = self._share, self._network(policy, generation)
        contenders = Contenders(
            share.population.cost, self._pools, keys_for(share.seed, EMIGRATION, generation, self._islands)
        )
        rows = policy.emigrants.at(generation).select_distinct(contenders, policy.migrants)
        self._under_way = network, share.population.take(rows.ravel())
        network.exchange.start(self._under_way[1])
        return np.where(network.has_sent[:, None], rows, -1) if policy.move else rows

    def receive(self) -> Immigrants | None:
        """Those that were last sent, unless they have been received."""
        if not self._under_way:
            return None
        (network, emigrants), self._under_way = self._under_way, None
        network.exchange.finish(emigrants, network.arrivals)
        return network.immigrants

    def admit(self, policy: Policy, generation: int, immigrants: Immigrants, vacated: Array) -> Array:
        """Returns the rows that immigrants have taken."""
        population, replacement = self._share.population, policy.replacement.at(generation)
        keys = keys_for(self._share.seed, IMMIGRATION, generation, self._islands)
        cost, entrants = immigrants.arrivals.cost.copy(), immigrants.entrants
        cost[-1] = np.nan
        if policy.accept != "always":
            cost[:-1][~self._is_welcome(policy, generation, immigrants.arrivals, immigrants.line)] = np.nan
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
        chance, way = uniforms(keys_for(self._share.seed, ROUTING, generation, everyone), 2).T
        sources, targets = self._edges
        if policy.topology == "random":
            others = (everyone + 1 + (way * (policy.count - 1)).astype(np.int64)) % policy.count
            sources, targets = in_order(everyone, others, policy.count)
        used = chance[sources] < policy.probability
        return Network(self._share, self._owners, sources[used], targets[used], policy)

    def _is_welcome(self, policy: Policy, generation: int, arrivals: Population, line: Array) -> Array:
        grades = grade(self._share.population.cost, self._pools)
        advantage = grades.mean[line] - grades.of(arrivals.cost[:-1], line)
        if policy.accept == "boltzmann":
            keys = keys_for(self._share.seed, IMMIGRATION + PURPOSES, generation, self._islands)
            turn = np.arange(len(line)) - line.searchsorted(line)
            advantage -= policy.temperature * np.log(uniforms(keys, int(turn.max(initial=0)) + 1)[line, turn])
        welcome: Array = advantage > 0
        return welcome


def best_entrants(immigrants: Immigrants, cost: Array) -> Array:
    entrants: Array = np.append(np.lexsort((cost[:-1], immigrants.line)), len(immigrants.line))[immigrants.entrants]
    return entrants


class ImmigrantQueue:
    """Immigrants that enter at the next exchange. They are saved state, with a fixed number of seats on each island."""

    def __init__(self, policy: Policy, share: Workspace) -> None:
        most = int(np.bincount(edges(policy.topology, policy.count)[1]).max(initial=3)) * policy.migrants
        lines, self._seats = len(share.tile.ys), max(policy.migrants, min(most, share.tile.tiling.shape[1] // 2))
        count = lines * self._seats
        guests = share.population.blank(count + 1)
        for name, column in guests.columns.items():
            column[:] = np.nan if name == "cost" else 0
            share.state[f"waiting_{name}"] = column[:count].reshape(lines, self._seats, *column.shape[1:])
        self.immigrants = Immigrants(guests, np.arange(count) // self._seats, np.arange(count).reshape(lines, -1), True)

    def seat(self, immigrants: Immigrants | None) -> None:
        if immigrants:
            immigrants.arrivals.cost[-1] = np.nan
            entrants = best_entrants(immigrants, immigrants.arrivals.cost)[:, : self._seats]
            self.empty()
            self.immigrants.arrivals.copy(
                self.immigrants.entrants[:, : entrants.shape[1]].ravel(), immigrants.arrivals, entrants.ravel()
            )

    def empty(self) -> None:
        self.immigrants.arrivals.cost[:] = np.nan
