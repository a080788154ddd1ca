"""triton_client.py BIN_FOLDER: drives qrt-server with NVIDIA's client, on the bundled model."""

import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "fashion"


def infer(client, array, binary_input=True, binary_output=True):
    tensor = triton.InferInput("image", list(array.shape), np_to_triton_dtype(array.dtype))
    tensor.set_data_from_numpy(array, binary_data=binary_input)
    output = triton.InferRequestedOutput("logits", binary_data=binary_output)
    result = client.infer("fashion", [tensor], outputs=[output], request_id="7")
    assert result.get_response()["id"] == "7"
    return result.as_numpy("logits")


def check(client, pixels, images, expected):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("fashion") and not client.is_model_ready("other")
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert client.get_model_metadata("fashion")["inputs"] == [
        {"name": "image", "datatype": "FP32", "shape": [-1, 1, 28, 28]}
    ]
    for binary_input in (False, True):
        for binary_output in (False, True):
            for batch in (1, len(images)):
                logits = infer(client, images[:batch], binary_input, binary_output)
                assert logits.tobytes() == expected[:batch].tobytes()
    assert infer(client, pixels[0].reshape(28, 28, 1)).tobytes() == expected[0].tobytes()
    try:
        infer(client, images[:, :, :27].copy())
    except InferenceServerException as error:
        assert error.status() == "400" and "axis 2 should be 28" in error.message(), error
    else:
        raise AssertionError("a wrong shape was accepted")


def main(programs, work):
    plan, given, found = work / "fashion.qplan", work / "input.npy", work / "output.npy"
    pixels = np.rint(np.load(EXAMPLE / "test.npz")["image"][:4] * 255).astype(np.uint8)
    images = pixels.astype(np.float32) * np.float32(1 / 255)
    np.save(given, images)
    options = ["--data", EXAMPLE / "calibration.npz", "--dim", "batch=1..4", "--scale", "1/255"]
    subprocess.run(
        [programs / "qrt", "compile", EXAMPLE / "model.onnx", *options, "-o", plan], check=True
    )
    subprocess.run([programs / "qrt-run", plan, "--input", given, "--output", found], check=True)

    command = [programs / "qrt-server", plan, "--name", "fashion", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = urlsplit(server.stdout.readline()).netloc
            assert address.startswith("127.0.0.1:"), "the server did not start on loopback"
            with triton.InferenceServerClient(address) as client:
                check(client, pixels, images, np.load(found))
        finally:
            server.terminate()
    assert server.returncode == 0
    print("tritonclient gets qrt-run's bytes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), Path(folder))
