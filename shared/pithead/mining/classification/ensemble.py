"""A soft vote: several methods are fitted to the same rows, and their probabilities are averaged."""

from dataclasses import replace

import numpy as np

from pithead.data.dataset import Dataset
from pithead.data.rows import Rows
from pithead.engine.arrays import Floats
from pithead.engine.codec import record
from pithead.engine.options import option
from pithead.engine.runner import Runner, whole_fit
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.classification.evaluation import Method
from pithead.mining.classification.layers import GradientParams
from pithead.mining.classification.members import TITLES, Member, learner_for, refusal
from pithead.mining.classification.predictor import MODEL_TAB, Explanation, Predictor, Training
from pithead.mining.results import Section, Table, Text


class EnsembleParams(GradientParams):
    methods: list[Member] = option(
        ["tree", "naive_bayes", "logistic"],
        "Methods",
        "The methods that vote, each with its own defaults. Unlike ones help most.",
        labels=TITLES,
    )


@record
class Vote(Predictor):
    members: dict[Member, Predictor]

    def votes(self, rows: Rows) -> Floats:
        total: Floats = np.add.reduce([member.probabilities(rows) for member in self.members.values()])
        return total

    def explain(self, space: Workspace) -> Explanation:
        text = f"The probabilities of these methods are averaged: {', '.join(TITLES[name] for name in self.members)}."
        sections: list[Section] = [Text(text, "How it predicts", tab=MODEL_TAB)]
        tables: dict[str, Table] = {}
        for name, member in self.members.items():
            own = member.explain(space)
            sections += [replace(section, tab=TITLES[name]) for section in own.sections]
            tables |= {f"{name}_{key}": replace(t, title=f"{TITLES[name]}: {t.title}") for key, t in own.tables.items()}
        return Explanation(tuple(sections), tables, {"methods": list(self.members)})


@whole_fit
def learn(runner: Runner, training: Training, params: EnsembleParams) -> Vote:
    members = {name: learner_for(name, params).learn(runner, training) for name in dict.fromkeys(params.methods)}
    return Vote(members[params.methods[0]].preparation, training.target, members)


def limits(data: Dataset, params: EnsembleParams) -> None:
    if len(set(params.methods)) < 2:
        raise InputError("A vote needs at least two different methods.", "methods")
    for name in params.methods:
        if reason := refusal(name, data, params):
            raise InputError(reason, "methods")


METHOD = Method(
    "ensemble",
    "Ensemble",
    "When accuracy matters most: methods that err in different places correct each other.",
    "Kittler, Hatef, Duin and Matas (1998)",
    EnsembleParams,
    learn,
    limits,
)
ALGORITHM = METHOD.algorithm()
