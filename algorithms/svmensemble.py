"""kernelcover:svmensemble"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..core import limits
from ..core.dependencies import check_installed
from . import parameters as p
from .parameters import Parameter, tr
from .trainer import Trainer, kernel_settings, svm_parameters

if TYPE_CHECKING:
    from ..core.learn.samples import Learner
    from .inputs import Inputs


class SvmEnsembleAlgorithm(Trainer):
    key = "svmensemble"
    title = tr("Classify with an SVM ensemble")
    about = (
        tr("Makes a land-cover map from samples, and a map of where it is probably wrong."),
        tr(
            "Choose an image, the samples and their class field; the defaults suit most scenes. "
            "The log gives an accuracy measured on polygons that were left out of training."
        ),
        tr("Needs scikit-learn."),
    )
    keywords = tr("classification,supervised,land cover,support vector machine,bagging,uncertainty")

    def method_parameters(self) -> list[Parameter]:
        return [
            p.choice(
                "METHOD",
                tr("Ensemble method"),
                tr("bagging: each member sees a bootstrap of the samples. single: one SVM."),
                ("bagging", "single"),
            ),
            p.integer(
                "MEMBERS", tr("Members (SVMs)"), tr("More are slower."), 11, 1, limits.MEMBERS
            ),
            *svm_parameters(),
        ]

    def check(self, inputs: Inputs) -> None:
        check_installed("sklearn")
        super().check(inputs)

    def learner(self, inputs: Inputs) -> Learner:
        from ..core.learn.ensemble import SvmEnsemble

        return SvmEnsemble(
            method=inputs.choice("METHOD"),
            members=inputs.integer("MEMBERS"),
            combine=inputs.choice("COMBINE"),
            cost=inputs.optional_real("COST"),
            **kernel_settings(inputs),
        )
