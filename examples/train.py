"""A view that is refused far from the line that is to blame."""

import torch


def load_batch():
    return torch.rand(2, 6, 6, 3).permute(0, 3, 1, 2)


def features(images):
    images = torch.relu(images - 0.5)
    return images.view(len(images), -1)


print(features(load_batch()).shape)
