"""Winds a disc of particles into a spiral, checks it against numpy, and saves a picture.

usage: PYTHONPATH=BUNDLE python run.py PICTURE.png
"""

import sys

import aotc_runtime as rt
import numpy as np
import sim
from numpy.typing import NDArray
from PIL import Image

COUNT, STEPS, DT, SIZE = 200_000, 120, 0.01, 512
STRENGTH, SOFTENING = 0.5, 0.01


def two_arms() -> NDArray[np.float32]:
    """One row for each particle: position, mass, and the velocity of a circular orbit."""
    random = np.random.default_rng(1)
    radius = 0.08 + 0.85 * random.random(COUNT) ** 1.3
    angle = np.pi * random.integers(2, size=COUNT) + random.normal(0, 0.38, COUNT)
    speed = radius * np.sqrt(STRENGTH / (radius**2 + SOFTENING) ** 1.5)
    x, y, zero = np.cos(angle), np.sin(angle), np.zeros(COUNT)
    return np.stack([radius * x, radius * y, zero, zero + 1 / COUNT, -speed * y, speed * x, zero], 1).astype(np.float32)


def integrate_on_host(rows: NDArray[np.float32]) -> NDArray[np.float64]:
    pos, vel = rows[:, :3].astype(np.float64), rows[:, 4:].astype(np.float64)
    for _ in range(STEPS):
        vel -= pos * (STRENGTH * DT / ((pos * pos).sum(1, keepdims=True) + SOFTENING) ** 1.5)
        pos += vel * DT
    return pos


def main(picture: str) -> None:
    dev = rt.Device("vulkan", profile=sim.PROFILE)
    k = sim.load(dev)

    rows = two_arms()
    particles = dev.tensor(rows).as_struct(sim.Particle)
    sun = {"centre": (0, 0, 0), "strength": STRENGTH, "softening": SOFTENING}
    for _ in range(STEPS):
        k.integrate(particles, sun, dt=DT)

    counts, energy = dev.zeros((SIZE, SIZE), np.uint32), dev.zeros((), np.float32)
    k.splat(particles["pos"], counts[::-1])  # a field view in, and a flipped view out, so that y points up
    k.energy(particles, energy)

    np.testing.assert_allclose(particles[::50]["pos"].numpy(), integrate_on_host(rows[::50]), atol=1e-3)
    result = particles.numpy()
    np.testing.assert_allclose(
        energy.numpy(), 0.5 * result["mass"] @ (result["vel"].astype(float) ** 2).sum(1), rtol=1e-3
    )
    np.testing.assert_equal(counts.numpy().sum(), COUNT)

    glow = 1 - np.exp(counts.numpy()[..., None] * -np.array([0.10, 0.17, 0.36]))
    Image.fromarray((255 * glow**0.8).astype(np.uint8)).save(picture)
    print(f"Python: {COUNT:,} particles, {STEPS} steps on {dev.name}, equal to numpy; saved {picture}")


if __name__ == "__main__":
    main(sys.argv[1])
