"""Single passes over records, text and samples with gaps."""

import numpy as np

from benchmarks.workloads.everyday.building import everyday

SPECIES = 4
PARTICLE = np.dtype([("species", np.int32), ("mass", np.float64), ("vx", np.float64), ("vy", np.float64)])


def energy_by_species(particles: np.ndarray) -> np.ndarray:
    energy = np.zeros(SPECIES)
    for particle in particles:
        energy[particle["species"]] += 0.5 * particle["mass"] * (particle["vx"] ** 2 + particle["vy"] ** 2)
    return energy


def gc_content(sequence: str) -> tuple[float, int]:
    """Gives the share of G and C, and the longest run of one base."""
    strong = run = longest = 0
    previous = ""
    for base in sequence:
        if base in "GC":
            strong += 1
        run = run + 1 if base == previous else 1
        longest = max(longest, run)
        previous = base
    return strong / len(sequence), longest


def spikes(trace: np.ndarray, threshold: float, dead_time: int) -> tuple[int, float]:
    """A while loop skips the missing samples, and the dead time after each spike."""
    i, count, total = 0, 0, 0.0
    while i < len(trace):
        if np.isnan(trace[i]) or trace[i] < threshold:
            i += 1
            continue
        count += 1
        total += trace[i]
        i += dead_time
    return count, total


def particles(rng: np.random.Generator, n: int) -> tuple[np.ndarray]:
    table = np.empty(n, PARTICLE)
    table["species"] = rng.integers(0, SPECIES, n)
    table["mass"], table["vx"], table["vy"] = rng.random((3, n))
    return (table,)


WORKLOADS = [
    everyday(energy_by_species, "a structured array of {} particles", particles, 500_000),
    everyday(gc_content, "a string of {} bases", lambda rng, n: ("".join(rng.choice(list("ACGT"), n)),), 150_000),
    everyday(
        spikes,
        "{} samples, of which a twentieth are missing",
        lambda rng, n: (np.where(rng.random(n) < 0.05, np.nan, rng.normal(size=n)), 2.0, 5),
        600_000,
    ),
]
