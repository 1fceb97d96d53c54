"""Perfect biclusters of a quantized matrix: its bitmaps, and the complete search over them."""
