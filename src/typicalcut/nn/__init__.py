"""The U-Net, its gradients, and data augmentation."""
