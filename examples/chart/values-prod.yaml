images: true
