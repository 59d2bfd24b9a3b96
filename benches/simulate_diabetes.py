"""Simulates the days that `offpolicy.datasets.diabetes` draws from.

`simglucose` needs an old gym, so give it an environment of its own:

    uv venv /tmp/glucose && uv pip install --python /tmp/glucose simglucose==0.2.11 "setuptools<80"
    nice /tmp/glucose/bin/python benches/simulate_diabetes.py python/offpolicy/datasets/diabetes.csv

Each line is one day's meals and sensor noise, and holds the return of each of the 16 actions on that day.
Lines are appended as they finish, and a second run goes on from the last.
"""

import argparse
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from simglucose.actuator.pump import InsulinPump
from simglucose.analysis.risk import risk_index
from simglucose.controller.base import Action
from simglucose.patient.t1dpatient import T1DPatient
from simglucose.sensor.cgm import CGMSensor
from simglucose.simulation.env import T1DSimEnv
from simglucose.simulation.scenario_gen import RandomScenario

ACTIONS = 16
MINUTES = 1440
MIDNIGHT = datetime(2018, 1, 1)


class PapersPatient(T1DPatient):
    """The released simulator turns the last meal from grams into milligrams, where it empties the stomach.

    The paper's returns are matched only without that conversion, so this undoes it.
    """

    @staticmethod
    def model(time, state, action, parameters, stomach, last_meal):
        return T1DPatient.model(time, state, action, parameters, stomach, last_meal / 1000)


def patient(kind):
    """The equations read a namespace many times faster than the packaged pandas series."""
    packaged = T1DPatient.withName("adolescent#003")
    return kind(SimpleNamespace(**packaged._params), init_state=packaged.init_state)


def day_return(action, day, kind):
    """The domain of Chandak et al. (2021): the action sets the two constants of a bolus calculator."""
    carbohydrate_ratio = 3 + 9 * (action // 4)
    correction_factor = 5 + 15 * (action % 4)
    sensor = CGMSensor.withName("Dexcom", seed=day)
    meals = RandomScenario(MIDNIGHT, seed=day)
    environment = T1DSimEnv(patient(kind), sensor, InsulinPump.withName("Insulet"), meals)
    step = environment.reset()
    risks = []
    for _ in range(int(MINUTES / sensor.sample_time)):
        glucose = step.observation.CGM
        bolus = 0.0
        if step.info["meal"] > 0:
            bolus = step.info["meal"] / carbohydrate_ratio
            if glucose > 150:
                bolus += (glucose - 140) / correction_factor
        step = environment.step(Action(basal=0, bolus=bolus / sensor.sample_time))
        _, _, risk = risk_index([step.observation.CGM], 1)
        risks.append(risk)
    return np.clip(2 * (26.5 - np.mean(risks)), -15, 15)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--days", type=int, default=90)
    parser.add_argument("--released", action="store_true", help="leave the simulator as it is released")
    options = parser.parse_args()
    kind = T1DPatient if options.released else PapersPatient
    finished = len(options.table.read_text().splitlines()) if options.table.exists() else 0
    for day in range(finished, options.days):
        line = ",".join(f"{day_return(action, day, kind):.3f}" for action in range(ACTIONS))
        with options.table.open("a") as table:
            print(line, file=table)
