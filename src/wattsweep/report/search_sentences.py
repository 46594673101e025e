"""Says what a search has found, in the sentences that the page and the terminal share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wattsweep.analysis.energy.run_rows import ENERGY, TIME
from wattsweep.analysis.searches.winners import REFERENCES
from wattsweep.analysis.verdicts.decision import was_tested
from wattsweep.axes import axis_title
from wattsweep.errors import listed
from wattsweep.report import formatting
from wattsweep.report.formatting import counted
from wattsweep.report.search_results import (
    FEWEST_CASES,
    SearchResults,
    Winner,
    against,
    limits_in,
    quantity_name,
)
from wattsweep.samples.search_records import FAILURES

_MOST_HEADLINES, _MOST_NAMED = 3, 3
_WHERE_CAUSES_ARE = "missing.csv or the flags in runs.csv say why"
_REFERENCE_NAMES = {
    "baseline": "the baseline",
    "fastest": "the fastest variant",
    "rival": "the best of the other searches",
}
_ENDINGS = {
    "all_tried": "",
    "budget": "It ended when its budget was spent.",
    "no_progress": "It ended when it no longer found better ones.",
}
_CHECKS = {
    "reference": "Outputs were checked against a reference.",
    "one_another": "Outputs were checked only against one another.",
    "nothing": "Outputs were not checked.",
}


@dataclass(frozen=True)
class Paragraph:
    """Some sentences on a search, and any text to paste that follows them."""

    text: str
    code: str = ""
    is_warning: bool = False


def headlines(searches: Sequence[SearchResults]) -> Iterator[str]:
    """Yield the page's opening sentences: each search's answer or, of many, their count."""
    if len(searches) > _MOST_HEADLINES:
        confirmed = sum(search.winner["status"] == "confirmed" for search in searches)
        yield f"{confirmed} of {len(searches)} searches have a confirmed winner."
        return
    for search in searches:
        winner = search.winner
        saving = _comparison(winner, ["baseline"]) if winner["label"] else ""
        ties = winner["ties"] and counted(len(winner["ties"].split("; ")), "other finalist")
        tied = ties and f"It is tied with {ties}."
        yield _joined(f"{search.title}.", _naming(winner), _doubt(winner), saving, tied)


def paragraphs(search: SearchResults) -> Iterator[Paragraph]:
    """Yield all that is said of a search, its winner first."""
    winner = search.winner
    if not winner["label"]:
        yield Paragraph(_naming(winner), is_warning=True)
    else:
        yield Paragraph(_naming(winner))
        if doubt := _doubt(winner):
            yield Paragraph(doubt, is_warning=True)
        if winner["compiler_flags"]:
            also = winner["other_settings"] and f", and run it with {winner['other_settings']}"
            yield Paragraph(f"Compile it with these flags{also}:", code=winner["compiler_flags"])
        yield Paragraph(_means(search))
        yield from map(Paragraph, _comparisons(winner))
        yield from map(Paragraph, filter(None, [_joined(_ties(search), _beyond_limits(winner))]))
    yield Paragraph(_coverage(search))
    yield from map(Paragraph, filter(None, [_parameters(search), winner["note"]]))


def flag_cells(winner: Winner) -> list[str]:
    """Return the flags of a winner's runs and of its comparisons."""
    return [winner["flags"], *(winner[f"{reference}_flags"] for reference in REFERENCES)]


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _naming(winner: Winner) -> str:
    """Return the sentence that names the winner, or that says why there is none."""
    if winner["label"] and winner["variants"] == 1:
        return "There is only one variant."
    if winner["label"]:
        role = "winner" if winner["status"] == "confirmed" else "leader"
        return f"The {role} by {quantity_name(winner)} is {winner['label']}."
    if not winner["beyond_limits"]:
        return f"There is no winner, since no finalist has a valid run. {_WHERE_CAUSES_ARE}."
    text = f"There is no winner: no finalist is known to keep to the limits ({limits_in(winner)})."
    if math.isfinite(least_w := winner["least_peak_power_w"]):
        estimated = "estimated " if winner["estimated"] else ""
        text += f" Their least {estimated}peak power is {formatting.lone_amount(least_w, 'W')}."
    missing = f"{counted(winner['missing_runs'], 'run')} of theirs gave no result."
    return _joined(text, missing if winner["missing_runs"] else "")


def _has_wide_ties(search: SearchResults) -> bool:
    """Return whether a finalist ties with the winner although it lies beyond the margin."""
    return bool(search.winner["greatest_tie_excess"] > search.criteria.margin)


def _means(search: SearchResults) -> str:
    winner = search.winner
    energy, time = (formatting.mean_amount(winner, *pair) for pair in ((ENERGY, "J"), (TIME, "s")))
    energy += " (estimated)" if winner["estimated"] else ""
    amounts = f"{energy} and {time}" if winner[ENERGY] > 0 else time
    how = "confirmed by" if winner["status"] == "confirmed" and not _has_wide_ties(search) else "in"
    doubts = formatting.doubts(flag_cells(winner))
    flagged = f" It or its comparisons are flagged {', '.join(doubts)}." if doubts else ""
    return f"A launch takes {amounts}, {how} {counted(winner['runs'], 'run')}.{flagged}"


def _doubt(winner: Winner) -> str:
    """Return why a leader is not confirmed, with the remedy, or "" if it is."""
    if not winner["label"] or winner["status"] == "confirmed":
        return ""
    if winner["status"] == "runs_missing":
        cause = (
            f"the finalists and the baseline lack {counted(winner['missing_runs'], 'valid run')}. "
            f"{_WHERE_CAUSES_ARE}, and the next run of the pipeline measures what is missing"
        )
    elif winner["runs"] < 2:
        cause = "one run allows no test. Set repeats to 2 or more"
    else:
        cause = (
            "it could not be tested against every other finalist and the baseline, as where they "
            "share no rounds. Delete their samples, and run the pipeline again"
        )
    return f"It is not confirmed: {cause}."


def _comparisons(winner: Winner) -> Iterator[str]:
    """Yield a sentence for each distinct reference, since one variant can be several of them."""
    by_label: dict[str, list[str]] = {}
    for reference in REFERENCES:
        is_trivial = reference == "fastest" and winner["variants"] == 1
        if winner[reference] and not is_trivial:
            by_label.setdefault(winner[reference], []).append(reference)
    return (_comparison(winner, references) for references in by_label.values())


def _comparison(winner: Winner, references: Sequence[str]) -> str:
    """Return how the winner compares with one configuration, which is all these references."""
    role = " and ".join(_REFERENCE_NAMES[reference] for reference in references)
    name, test = winner[references[0]], against(winner, references[0])
    if name == winner["label"]:
        return f"It is itself {role}."
    other = f"{role} ({name if references[0] != 'fastest' else _difference(name, winner)})"
    if not test["verdict"] or math.isnan(test["saving"]):
        return f"It cannot be compared with {other}, which has no valid run."
    quantity, verdict = quantity_name(winner), test["verdict"]
    besides = "".join(
        f", and its {quantity_name(winner, one)} is "
        + formatting.higher_or_lower(1 + test[f"{one}_change"])
        for one in ("energy", "time")
        if one != winner["objective"] and math.isfinite(test[f"{one}_change"])
    )
    if verdict == "lower":
        return f"Against {other}, it saves {formatting.saving(test)} of the {quantity}{besides}."
    opening = {"higher": f"It loses to {other}", "equivalent": f"It is equivalent to {other}"}.get(
        verdict,
        f"The test against {other} is inconclusive"
        if was_tested(test["flags"])
        else f"It could not be tested against {other}",
    )
    ratios = {"ratio": "saving", "ci_low": "saving_ci_high", "ci_high": "saving_ci_low"}
    change = formatting.change_with_interval({key: 1 - test[c] for key, c in ratios.items()})
    return f"{opening}: its {quantity} is {change} against that one's{besides}."


def _difference(name: str, winner: Winner) -> str:
    """Return a variant's label by what sets it apart from the winner, if that is shorter."""
    own, words = winner["label"].split(), name.split()
    differing = [word for word in words if word not in own]
    is_shorter = len(differing) < len(words) - 2
    return f"the one that differs only in {' '.join(differing)}" if is_shorter else name


def _variants(labels: str, winner: Winner) -> str:
    return listed((_difference(name, winner) for name in labels.split("; ")), _MOST_NAMED, "; ")


def _ties(search: SearchResults) -> str:
    if (winner := search.winner)["ties"]:
        excess = formatting.share(max(winner["greatest_tie_excess"], 0))
        ties, quantity = _variants(winner["ties"], winner), quantity_name(winner)
        if "; " in winner["ties"]:
            excess = f"up to {excess}"
            rivals = f"these, whose mean {quantity} is {excess} higher: {ties}"
        else:
            rivals = f"{ties}, whose mean {quantity} is {excess} higher"
        if _has_wide_ties(search):
            return (
                f"The runs scatter too much to tell it from {rivals}. A new campaign with more "
                "repeats would settle that."
            )
        return f"Tied with it, at {excess} more {quantity}: {ties}."
    if winner["finalists"] == 1 and winner["variants"] > 1:
        return "It was the only finalist: the others lost on the search's brief readings alone."
    is_tested = winner["status"] == "confirmed" and winner["variants"] > 1
    return "No other finalist ties with it." if is_tested else ""


def _beyond_limits(winner: Winner) -> str:
    if not (limits := limits_in(winner)).objectives:
        return ""
    others = winner["beyond_limits"]
    broken = f" These do not: {_variants(others, winner)}." if others else ""
    return f"It keeps to the limits ({limits}).{broken}"


def _coverage(search: SearchResults) -> str:
    """Return how much of the space was seen, what failed, why it ended, and what was checked."""
    winner, trials = search.winner, search.trials
    tried, variants = winner["tried"], winner["variants"]
    if winner["ended_by"] == "all_tried":
        seen = f"all {tried:,} variants" if tried > 1 else "the one variant"
    else:
        about = "" if winner["is_counted"] else "about "
        share = f" ({_rough(tried / variants)})" if tried > variants / 1000 else ""
        seen = f"{tried:,} of {about}{variants:,} variants{share}"
    elapsed_s, powered = trials["elapsed_s"].max(), trials["power_w"].count()
    text = f"The search tried {seen}" + (f" in {elapsed_s:,.0f} s" if elapsed_s >= 1 else "")
    if powered:
        verb = "estimated" if winner["estimated"] else "measured"
        text += f", and {verb} the power of {powered:,}"
    counts = trials["status"][trials["status"] != "ok"].value_counts()
    causes = ", ".join(f"{count:,} {FAILURES[str(status)]}" for status, count in counts.items())
    failures = f"Of those tried, {causes}." if causes else "None failed."
    ending, check = _ENDINGS[winner["ended_by"]], _CHECKS[winner["checked_by"]]
    return _joined(f"{text}.", ending, failures, check)


def _rough(fraction: float) -> str:
    """Return a rough percentage, which is never rounded up to the whole."""
    return formatting.percent(fraction) if fraction < 0.99 else "over 99%"


def _parameters(search: SearchResults) -> str:
    """Return which parameters matter most, or "" if there are not two to rank."""
    if len(rows := search.ranked_factors) < 2:
        return ""
    known = [row for row in rows if row["cases"] >= FEWEST_CASES]
    if not known:
        return "Too few trials differ in one parameter alone to say which parameters matter."
    quantity = "time" if search.ranking_metric == TIME else quantity_name(search.winner)
    is_partial = search.trials[ENERGY].count() < search.trials[TIME].count()
    among = "promising variants" if is_partial and quantity != "time" else "variants tried"
    savings = (f"{axis_title(row['factor'])} {_rough(row['typical_saving'])}" for row in known)
    text = (
        f"Among the {among}, with all else equal, a parameter's best value typically saved this "
        f"much {quantity} against its worst: {', '.join(savings)}."
    )
    unknown = ", ".join(axis_title(row["factor"]) for row in rows[len(known) :])
    return f"{text} Too few trials say anything of {unknown}." if unknown else text
