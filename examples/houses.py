"""Writes houses.csv beside this script: 500 made-up houses whose true coefficients are known."""

import random
from pathlib import Path


def house(draw: random.Random) -> str:
    """One row of the table."""
    area = round(draw.uniform(50, 200), 1)
    bedrooms = draw.randint(1, 5)
    age = draw.randint(0, 30)
    distance = round(draw.uniform(1, 20), 1)
    green = round(draw.uniform(0.1, 0.8), 2)
    price = 50 + 2.5 * area + 5 * bedrooms - age - 3 * distance + 10 * green + draw.gauss(0, 5)
    return f"{area},{bedrooms},{age},{distance},{green},{price:.2f}\n"


if __name__ == "__main__":
    draw = random.Random(1)
    rows = "".join(house(draw) for _ in range(500))
    path = Path(__file__).with_name("houses.csv")
    path.write_text("area,bedrooms,age,distance,green,price\n" + rows, newline="\n")
