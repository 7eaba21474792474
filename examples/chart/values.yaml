api: api.internal.example:9000
images: false
