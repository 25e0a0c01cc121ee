"""Follow real code on real torch, to tell where its tensors' layouts came from."""
