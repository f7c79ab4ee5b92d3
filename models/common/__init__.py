"""What every package needs: errors, files, text, the terminal, images, boxes and drawing."""
