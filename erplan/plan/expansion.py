"""Spells out `[defaults]`, `for_each` and `varies`, so that every analysis stands alone with all its keys."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from erplan.errors import Problem, Refusal, keyed, nearest
from erplan.plan.common import Options, label
from erplan.plan.meaning import have_one_outcome
from erplan.plan.names import MOST_ANALYSES, declared_name

_NOT_INHERITED = ("title", "number", "footnotes", "purpose", "varies")
_NEVER_A_DEFAULT = ("number", "varies")
_LONGEST_CHAIN = 20  # of analyses that vary one another; far more than a reader could follow


@dataclass(frozen=True)
class Variant:
    """One of the analyses that a table of the plan stands for.

    `keys` are its own and those that it inherits. `labels` names the value that each key of `for_each` has in it.
    """

    keys: dict[str, Any]
    labels: dict[str, str]

    def name(self, declared: str) -> str:
        return ".".join([declared, *self.labels.values()])


class Expansion:
    """An analysis's own keys come first, then those of the analysis that it varies, and then the defaults."""

    def __init__(
        self, analyses: Mapping[str, Any], defaults: Mapping[str, Any], kinds: Mapping[str, type[Options]]
    ) -> None:
        self._analyses = analyses
        self._defaults = defaults
        self._kinds = kinds
        self._variants_by_name: dict[str, dict[str, Variant]] = {}

    def analyses(self, declared: str) -> dict[str, dict[str, Any]]:
        """The names and keys of the analyses that `[analyses.DECLARED]` stands for."""
        found = {}
        for position, (name, variant) in enumerate(self._variants(declared, ()).items(), 1):
            keys = self._with_defaults(variant.keys)
            if variant.labels and isinstance(keys.get("title"), str) and "title" not in variant.labels:
                keys["title"] = f"{keys['title']} ({', '.join(variant.labels.values())})"
            if variant.labels and isinstance(keys.get("number"), str | int) and "number" not in variant.labels:
                keys["number"] = f"{keys['number']}.{position}"
            found[name] = keys
        return found

    def faulty_defaults(self) -> list[Problem]:
        known = {key for options in self._kinds.values() for key in options.plan_keys()}
        looped = self._defaults.get("for_each", {})
        if not isinstance(looped, Mapping):
            return [Problem("for_each", 'This is a table of keys, as in { population = ["itt", "safety"] }.')]
        problems = []
        for key in (*self._defaults, *looped):
            if key in _NEVER_A_DEFAULT:
                problems.append(Problem(key, "Analyses cannot share this key. Give it in each one that needs it."))
            elif key not in known:
                message = f"{key!r} is a key of no analysis, and would be ignored. {nearest(key, sorted(known))}"
                problems.append(Problem(key, message))
        return problems

    def _variants(self, declared: str, chain: tuple[str, ...]) -> dict[str, Variant]:
        """`chain` holds the analyses that are waiting for this one, because they vary it."""
        if declared not in self._variants_by_name:
            variants: dict[str, Variant] = {}
            for own in self._looped(self._analyses[declared]):
                for variant in self._with_inherited_keys(own, (*chain, declared)):
                    if variant.name(declared) in variants:
                        message = f"Two of its values give the name {variant.name(declared)!r}. List each once."
                        raise Refusal(Problem("for_each", message))
                    variants[variant.name(declared)] = variant
                require_few_enough(len(variants))
            self._variants_by_name[declared] = variants
        return self._variants_by_name[declared]

    def _looped(self, keys: Any) -> list[Variant]:
        """One variant for each combination of the values under `for_each`."""
        if not isinstance(keys, dict):
            raise Refusal("An analysis is a table with a name of its own, as in [analyses.primary].")
        fixed = {key: value for key, value in keys.items() if key != "for_each"}
        with keyed("for_each"):
            loops = _loops(keys["for_each"] if "for_each" in keys else self._default_loops(keys), fixed)
            require_few_enough(math.prod(len(values) for values in loops.values()))
        variants = []
        for combination in itertools.product(*loops.values()):
            labels = dict(zip(loops, combination))
            values = {key: loops[key][chosen] for key, chosen in labels.items()}
            variants.append(Variant(fixed | values, labels))
        return variants

    def _default_loops(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        if "varies" in keys:  # it repeats as the analysis that it varies does
            return {}
        taken = self._keys_taken(keys)
        return {key: values for key, values in self._defaults.get("for_each", {}).items() if key in taken - keys.keys()}

    def _with_inherited_keys(self, own: Variant, chain: tuple[str, ...]) -> list[Variant]:
        """An analysis that varies a repeated one is repeated too, except over the keys that it gives itself."""
        if "varies" not in own.keys:
            return [own]
        bases = self._bases(own.keys["varies"], chain)

        def agreement(name: str) -> int:
            return sum(own.keys.get(key) == bases[name].keys[key] for key in bases[name].labels)

        candidates: dict[tuple[tuple[str, str], ...], list[str]] = {}
        for name, base in bases.items():
            inherited_labels = tuple((key, value) for key, value in base.labels.items() if key not in own.keys)
            candidates.setdefault(inherited_labels, []).append(name)
        variants = []
        for inherited_labels, names in candidates.items():
            nearest_base = max(names, key=agreement)
            keys = self._inherited(bases[nearest_base].keys, own.keys) | {"varies": nearest_base}
            variants.append(Variant(keys, own.labels | dict(inherited_labels)))
        return variants

    def _bases(self, varied: Any, chain: tuple[str, ...]) -> dict[str, Variant]:
        """What `varies` names: all that a table of the plan stands for, or one of them."""
        declared = declared_name(str(varied))
        if not isinstance(varied, str) or declared not in self._analyses:
            raise Refusal(Problem("varies", f"{varied!r} is not an analysis. {nearest(str(varied), self._analyses)}"))
        if declared in chain or len(chain) > _LONGEST_CHAIN:
            raise Refusal(Problem("varies", f"{varied!r} never leads to a full analysis. Name one that stands alone."))
        bases = self._variants(declared, chain)
        if varied == declared:
            return bases
        if varied not in bases:
            raise Refusal(Problem("varies", f"{varied!r} is not an analysis. {nearest(varied, bases)}"))
        return {varied: Variant(bases[varied].keys, {})}

    def _inherited(self, base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
        """The estimand's wording describes one outcome, so it passes only to an analysis of the same outcome."""
        inherited = {key: value for key, value in base.items() if key not in _NOT_INHERITED}
        if not have_one_outcome(self._with_defaults(base), self._with_defaults(inherited | own)):
            inherited.pop("estimand", None)
        return inherited | own

    def _with_defaults(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        taken = self._keys_taken(keys) - {"for_each"}
        return {key: value for key, value in self._defaults.items() if key in taken} | dict(keys)

    def _keys_taken(self, keys: Mapping[str, Any]) -> set[str]:
        kind = keys.get("kind", self._defaults.get("kind"))
        options = self._kinds.get(str(kind), Options)
        return options.plan_keys()


def require_few_enough(count: int) -> None:
    if count > MOST_ANALYSES:
        raise Refusal(
            f"A plan has at most {MOST_ANALYSES} analyses, counting each that `for_each` gives, and this has "
            f"{count:,} or more. Repeat over fewer values, or split the plan."
        )


def _loops(for_each: Any, fixed: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each key's values, by their labels."""
    if not isinstance(for_each, Mapping):
        raise Refusal('This is a table of keys with their values, as in { population = ["itt", "per_protocol"] }.')
    loops = {}
    for key, values in for_each.items():
        with keyed(key):
            if key == "for_each":
                raise Refusal("One `for_each` cannot hold another. List several keys, to get every combination.")
            if key in fixed:
                raise Refusal("The analysis also gives this key outside `for_each`. Keep one of the two.")
            loops[key] = _labelled(values)
    return loops


def _labelled(values: Any) -> dict[str, Any]:
    """A table labels its own values. In a list a value is its own label, or its position if it is a list or table."""
    if isinstance(values, Mapping):
        labelled = dict(values)
    else:
        labelled = {}
        for position, value in enumerate(values if isinstance(values, list) else [values], 1):
            name = str(position) if isinstance(value, list | dict) else label(value)
            if name in labelled:
                raise Refusal(f"{value!r} is listed twice. List it once.")
            labelled[name] = value
    if not labelled:
        raise Refusal("It has no values, so the analysis would never run. List some.")
    return labelled
