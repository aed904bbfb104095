"""Diagnose a small convolutional network on scikit-learn's digits. Needs the torch extra."""

import numpy as np
import torch
from sklearn.datasets import load_digits
from skorch import NeuralNetClassifier
from torch import nn

import biasvar as bv


class Network(nn.Sequential):
    def __init__(self, width=8, dropout=0.0):
        super().__init__(
            nn.Conv2d(1, width, kernel_size=3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.Linear(16 * width, 10),
        )


def make_net(epochs=10):
    # skorch gets the class, not an instance, so that every fit starts from fresh weights.
    return NeuralNetClassifier(
        Network,
        module__width=8,
        module__dropout=0.0,
        criterion=nn.CrossEntropyLoss,
        optimizer=torch.optim.Adam,
        lr=0.02,
        max_epochs=epochs,
        batch_size=64,
        train_split=None,
    )


def digits():
    data = load_digits()
    return (data.images[:, None] / 16).astype(np.float32), data.target


if __name__ == "__main__":
    images, labels = digits()
    print(bv.diagnose(make_net(), images, labels))
    print(bv.decompose(make_net(), images, labels, seeds=True))
