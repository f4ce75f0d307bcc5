"""chemprop on the molecule folds: its default network, 50 epochs, best validation checkpoint.

Run it in an environment of its own, with `pip install chemprop==2.3.1`.
"""

import logging
import tempfile
import warnings
from functools import partial

import numpy as np
import protocol
import torch
from chemprop import data, models, nn
from lightning import pytorch as pl
from lightning.pytorch.callbacks import ModelCheckpoint
from sklearn.model_selection import train_test_split

EPOCHS = 50


def dataset(smiles: list[str], y: np.ndarray, rows: np.ndarray) -> data.MoleculeDataset:
    targets = y.reshape(len(y), -1)
    molecules = data.MoleculeDataset(
        [data.MoleculeDatapoint.from_smi(smiles[row], targets[row]) for row in rows]
    )
    molecules.cache = True  # featurise once, not in every epoch, as chemprop's command line does
    return molecules


def fit(smiles: list[str], y: np.ndarray, rows: np.ndarray) -> models.MPNN:
    pl.seed_everything(0, verbose=False)
    train, validation = (
        dataset(smiles, y, part) for part in train_test_split(rows, test_size=0.1, random_state=0)
    )
    scaler = train.normalize_targets()
    validation.normalize_targets(scaler)
    head = nn.RegressionFFN(
        n_tasks=scaler.n_features_in_,
        output_transform=nn.UnscaleTransform.from_standard_scaler(scaler),
    )
    # The network that `chemprop train` builds when it is given no options.
    model = models.MPNN(nn.BondMessagePassing(), nn.NormAggregation(), head)
    with tempfile.TemporaryDirectory() as folder:
        best = ModelCheckpoint(folder, monitor="val_loss", save_weights_only=True)
        trainer = pl.Trainer(
            accelerator="cpu",
            max_epochs=EPOCHS,
            callbacks=[best],
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(
            model,
            data.build_dataloader(train, seed=0),
            data.build_dataloader(validation, shuffle=False, drop_last=False),
        )
        model.load_state_dict(torch.load(best.best_model_path, weights_only=False)["state_dict"])
    return model.eval()


def fit_and_score(
    name: str, smiles: list[str], y: np.ndarray, train: np.ndarray, test: np.ndarray
) -> dict[str, float]:
    with protocol.Stopwatch() as watch:
        model = fit(smiles, y, train)
    batches = data.build_dataloader(dataset(smiles, y, test), shuffle=False, drop_last=False)
    with torch.no_grad():
        predicted = torch.cat([model(batch.bmg) for batch in batches]).numpy()
    return {"score": protocol.score(name, y[test], predicted)} | watch.times()


def main() -> None:
    parser = protocol.argument_parser(__doc__, protocol.MOLECULE_SETS)
    parser.set_defaults(sets=["ESOL", "Lipophilicity"])
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
    for name in options.sets:
        smiles, y = protocol.load_molecules(name)
        run = partial(fit_and_score, name, smiles, y)
        protocol.run_folds("chemprop", name, y, run, only=options.folds, fresh=options.fresh)


if __name__ == "__main__":
    main()
