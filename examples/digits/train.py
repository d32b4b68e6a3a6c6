"""Trains the demo's digit classifier, and writes it with one input and its expected output.

The data is the UCI set of 8x8 handwritten digits (E. Alpaydin and C. Kaynak, CC BY 4.0), as
scikit-learn ships it. The sample input is drawn below, and is not from that set.

Needs numpy, onnx, scikit-learn and torch. Run it in this folder.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from sklearn.datasets import load_digits

SEVEN = """
.######.
.+++++#.
.....#+.
....+#..
..#####.
...+#...
...#+...
..+#....
"""
INK = {".": 0.0, "+": 0.5, "#": 1.0}


def train(images: torch.Tensor, labels: torch.Tensor) -> torch.nn.Module:
    model = torch.nn.Sequential(
        torch.nn.Conv2d(1, 8, 3, padding=1), torch.nn.ReLU(),
        torch.nn.Conv2d(8, 16, 3, padding=1), torch.nn.ReLU(), torch.nn.MaxPool2d(2),
        torch.nn.Flatten(), torch.nn.Linear(16 * 4 * 4, 10))
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for _ in range(20):
        for batch in torch.randperm(len(images)).split(50):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
    return model.append(torch.nn.Softmax(dim=1)).eval()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    images = torch.tensor(digits.images[:, None] / 16, dtype=torch.float32)
    labels = torch.tensor(digits.target)
    model = train(images[:1500], labels[:1500])
    right = (model(images[1500:]).argmax(1) == labels[1500:]).sum()
    print(f"{right} of {len(labels) - 1500} held-out digits are right")

    sample = np.array([[[[INK[c] for c in row] for row in SEVEN.split()]]], dtype=np.float32)
    torch.onnx.export(
        model, (torch.tensor(sample),), "model.onnx", input_names=["image"], output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}}, opset_version=17, dynamo=False)
    np.save("seven.npy", sample)
    expected = model(torch.tensor(sample)).detach().numpy()
    data_set = Path("test_data_set_0")
    data_set.mkdir(exist_ok=True)
    onnx.save_tensor(onnx.numpy_helper.from_array(sample, "image"), data_set / "input_0.pb")
    onnx.save_tensor(onnx.numpy_helper.from_array(expected, "probabilities"), data_set / "output_0.pb")
    print(f"the sample is read as a {expected.argmax()}")


if __name__ == "__main__":
    main()
