"""Decides which findings fail `suture check`."""

import dataclasses
from collections import defaultdict

from .._compile import why_unsupported
from .._settings import is_switched_on
from .baseline import Baseline, Key
from .findings import Finding, Site, Span, Survey

NOTHING_COMPILED = "nothing-compiled"


@dataclasses.dataclass(frozen=True)
class Verdict:
    regions: int
    failures: list[Finding]
    declared: list[Finding]
    accepted: list[Finding]
    warnings: list[str]

    @property
    def summary(self) -> str:
        counts = [_counted(self.regions, "region"), _counted(len(self.failures), "finding")]
        counts += [_counted(len(self.declared), "declared break")] if self.declared else []
        counts += [f"{_counted(len(self.accepted), 'break')} in the baseline"] if self.accepted else []
        return f"suture check {'failed' if self.failures else 'passed'}: {', '.join(counts)}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _line(finding: Finding) -> tuple[str, int]:
    return finding.span.filename, finding.span.lineno


def _nothing_compiled(script_filename: str) -> Finding:
    if is_switched_on("SUTURE_DISABLE"):
        cause, hint = "SUTURE_DISABLE is set", "Unset it."
    elif unsupported := why_unsupported():
        cause, hint = unsupported, "Use a supported version of Python."
    else:
        cause = "no function under `suture.compile` did array work in a region"
        hint = "Call one in the script's own process. Runs under `suture.explain` and in other processes do not count."
    reason = f"Nothing was compiled: {cause}."
    text = f"error: {reason}\n  = hint: {hint}"
    return Finding(NOTHING_COMPILED, "Nothing was compiled", reason, hint, Span(script_filename, 1), text)


def _beyond(sites: list[Site], allowed: int) -> list[Finding]:
    """Returns the findings beyond the `allowed` number. Equal statements cannot be told apart, so the last are new."""
    findings = [finding for site in sites[allowed:] for finding in site.findings]
    if not allowed:
        return findings
    lines = ", ".join(str(site.findings[0].span.lineno) for site in sites)
    remark = f"The baseline accepts {allowed} of the {len(sites)} equal statements at lines {lines}."
    return [dataclasses.replace(finding, remark=remark) for finding in findings]


def judge(survey: Survey, baseline: Baseline, script_filename: str) -> Verdict:
    equal: defaultdict[Key, list[Site]] = defaultdict(list)
    for site in survey.sites:
        equal[site.entry.key].append(site)

    new, accepted = [], []
    for key, sites in equal.items():
        allowed = baseline[key].count if key in baseline else 0
        accepted += [finding for site in sites[:allowed] for finding in site.findings]
        new += _beyond(sites, allowed)
    failures = sorted(new, key=_line) + survey.recompile_limits
    if not survey.regions:
        failures.append(_nothing_compiled(script_filename))

    stale = [
        f"stale baseline entry, met {len(equal[key])} of {entry.count} times (--update corrects it): "
        f"{entry.code} in `{entry.function}` of {entry.file}: {entry.source}"
        for key, entry in baseline.items()
        if survey.regions and len(equal[key]) < entry.count
    ]
    uncompiled = [f"{finding.span}: {finding.code} {finding.reason}" for finding in survey.other_fallbacks]
    uncompiled += [
        f"{span}: every run of a region failed a check, and was interpreted from here" for span in survey.never_finished
    ]
    return Verdict(survey.regions, failures, survey.declared, sorted(accepted, key=_line), uncompiled + stale)
