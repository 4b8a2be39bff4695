import polars as pl
import pytest

import erplan


@pytest.mark.parametrize("procedure", ["ensemble", "published"])
def test_a_model_saved_in_format_1_predicts_what_it_did(root, procedure, tmp_path):
    folder = root / "tests" / "stored" / "models-1"
    patients = pl.read_csv(folder / "predictions.csv")
    model = erplan.DeepRAB.load(folder / f"{procedure}.npz")
    assert model.predict(patients) == pytest.approx(patients[procedure].to_numpy(), abs=1e-6)

    model.save(tmp_path / "again.npz")
    assert (erplan.DeepRAB.load(tmp_path / "again.npz").predict(patients) == model.predict(patients)).all()
