"""Model files: JSON that states each stage, and the migrations from earlier versions."""
