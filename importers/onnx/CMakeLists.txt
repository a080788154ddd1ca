qrt_add_messages(qrt_importers onnx)
