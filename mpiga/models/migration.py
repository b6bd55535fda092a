"""One exchange of migrants: who leaves, along which edges, and who makes way."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter

from mpiga.algorithms import Share
from mpiga.arrays import Array
from mpiga.models.exchange import Exchange, routes
from mpiga.models.topology import Named, Topology, edges, in_order
from mpiga.parallel.comm import Comm
from mpiga.population import Population
from mpiga.ranking import grade
from mpiga.replacement import Replacement, Worst
from mpiga.replacement.base import Arena
from mpiga.schedules import Rate, Step
from mpiga.selection import Best, Selection
from mpiga.selection.base import Ballot
from mpiga.settings import AnyCase, Count, Natural, Settings
from mpiga.streams import EMIGRATION, IMMIGRATION, PURPOSES, ROUTING, keys_for, uniforms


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
    move: bool = Field(default=False, kw_only=True)
    probability: Rate = Field(default=1.0, kw_only=True)
    accept: AnyCase[Literal["always", "better_than_mean", "boltzmann"]] = Field(default="always", kw_only=True)
    temperature: Step = Field(default=1.0, kw_only=True)


class Network:
    """The messages along a set of edges."""

    def __init__(self, share: Share, owners: Comm, sources: Array, targets: Array, policy: Policy) -> None:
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


class Migration:
    def __init__(self, policy: Policy, share: Share, owners: Comm) -> None:
        self._share, self._owners, self._pools = share, owners, share.tile.lines
        self._islands = np.arange(share.tile.ys.start, share.tile.ys.stop)
        self._edges = edges(policy.topology, policy.count)
        self._fixed = Network(share, owners, *self._edges, policy)

    def receive(self, policy: Policy, generation: int) -> tuple[Network, Array]:
        """All leave before any arrive, so no one travels two hops at once. Also returns the emigrants' rows."""
        share, network = self._share, self._network(policy, generation)
        ballot = Ballot(share.population.cost, self._pools, keys_for(share.seed, EMIGRATION, generation, self._islands))
        rows = policy.emigrants.at(generation).select_distinct(ballot, policy.migrants)
        network.exchange.finish(share.population.take(rows.ravel()), network.arrivals)
        return network, rows

    def admit(self, policy: Policy, generation: int, network: Network, vacated: Array) -> Array:
        """Returns the rows that immigrants have taken."""
        population, replacement = self._share.population, policy.replacement.at(generation)
        keys = keys_for(self._share.seed, IMMIGRATION, generation, self._islands)
        cost, entrants = network.arrivals.cost.copy(), network.entrants
        cost[-1] = np.nan
        if policy.accept != "always":
            cost[:-1][~self._is_welcome(policy, generation, network.arrivals, network.line)] = np.nan
        if network.is_crowded or policy.accept != "always" or replacement.accept != "always":
            entrants = np.append(np.lexsort((cost[:-1], network.line)), len(network.line))[entrants]
        arena = Arena(population, population.cost, self._pools, keys, network.arrivals, cost)
        places = replacement.places(arena, entrants)
        if policy.move:
            places = np.where(network.has_sent[:, None], vacated, places)
        return replacement.admit(arena, entrants, places)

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
