"""A study in a few sentences, and as the figures of report.json."""

from dataclasses import asdict
from statistics import median
from typing import Any

from monitor.messages import text
from monitor.training.cutter.alarms import Watched
from monitor.training.cutter.classifiers import Predictions
from monitor.training.cutter.labels import Label
from monitor.training.cutter.row_split import TUNED
from monitor.training.cutter.study import Study

FORMAT_VERSION = 1


def cautions(study: Study) -> list[str]:
    """What stands against a model that is better than chance."""
    site, starter = study.held_out.watched.scorecard, study.starter.scorecard
    caught, found = len(site.warnings_m), []
    if caught < len(site.events) / 2:
        found.append("It missed most of the damage, so it is no reason to inspect less often.")
    if caught < len(starter.warnings_m) and starter.false_alarm_count <= site.false_alarm_count:
        found.append("The starter model caught more with no more false alarms: keep it for now.")
    return found


def conclusion(study: Study) -> list[str]:
    """The verdict first."""
    card = study.held_out.watched.scorecard
    verdict = "Validated: the model beat a control with shuffled labels, and may raise alarms."
    if study.objection:
        reason = text(f"cutter.not_validated.{study.objection}")
        verdict = f"Not validated: {reason}. The starter model goes on raising the alarms."
    warning = f", a median {median(card.warnings_m):.1f} m ahead" if card.warnings_m else ""
    sentences = [
        verdict,
        f"On inspection cycles it had not seen, it caught {len(card.warnings_m)} of"
        f" {len(card.events)} cases of damage{warning}, with"
        f" {card.false_alarms_per_100_rings:.1f} false alarms per 100 rings.",
        f"Accuracy is {study.held_out.predictions.accuracy:.1%} on those cycles. A random"
        f" split of rows gives {study.row_split.models[TUNED].accuracy:.1%}, which is optimistic.",
    ]
    return sentences if study.objection else sentences + cautions(study)


def figures(study: Study) -> dict[str, Any]:
    recording, split, held_out = study.recording, study.row_split, study.held_out
    return {
        "format_version": FORMAT_VERSION,
        "validated": study.objection is None,
        "not_validated_because": study.objection,
        "seed": study.seed,
        "remarks": recording.remarks,
        "inspections": len(held_out.watched.scorecard.findings),
        "rings": {label.name.lower(): recording.ring_count(label) for label in Label},
        "model": {
            "version": study.model.version,
            "input_set": study.site.input_set,
            "inputs": [asdict(item) for item in study.model.card.inputs],
            "hyperparameters": study.site.search.best.parameters,
            "sensitivity": asdict(study.site.sensitivity),
        },
        "held_out": {
            **_measured(held_out.predictions),
            **_alarms(held_out.watched),
            "input_sets_chosen": held_out.input_sets,
            "presets": {
                input_set: {name: _measured(found) for name, found in models.items()}
                for input_set, models in held_out.presets.items()
            },
        },
        "starter": _alarms(study.starter),
        "control": {
            "auc": study.control.auc,
            "shuffled_auc_median": median(study.control.shuffled_aucs),
            "p_value": study.control.p_value,
        },
        "random_rows": {
            **_measured(split.models[TUNED]),
            "input_set": "raw",
            "rows": split.row_count,
            "share_kept_by_cleaning": float(split.kept.mean()),
            "models": {name: _measured(found) for name, found in split.models.items()},
            "searches": {
                name: [asdict(trial) for trial in search.trials]
                for name, search in split.searches.items()
            },
        },
    }


def _measured(predictions: Predictions) -> dict[str, Any]:
    return {**predictions.measures(), "confusion": predictions.confusion}


def _alarms(watched: Watched) -> dict[str, Any]:
    card = watched.scorecard
    return {
        "events": len(card.events),
        "events_caught": len(card.warnings_m),
        "median_warning_m": median(card.warnings_m) if card.warnings_m else None,
        "false_alarms": card.false_alarm_count,
        "false_alarms_per_100_rings": card.false_alarms_per_100_rings,
        "sound_share_in_alarm": watched.sound_share_in_alarm,
    }
