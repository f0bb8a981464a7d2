import numpy as np

from delaycast.cli import inputs

DAY = 86_400
START = 1_700_006_400
"""A midnight in 2023."""


def load(url, query, **flags):
    return inputs.load(url, inputs.Flags(query=query, **flags))


def seconds(series):
    return (series.times / 1e6).tolist()


def iso(time):
    return f"{np.datetime64(int(time), 's')}Z"
