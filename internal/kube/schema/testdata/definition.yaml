apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Site, plural: sites}
  versions:
    - {name: v1alpha1, served: false, storage: false, schema: &open {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
    - {name: v1beta1, served: true, storage: false, deprecated: true, schema: *open}
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            status: {type: object, required: [ready], properties: {ready: {type: boolean}}}
            spec:
              type: object
              required: [host, mode]
              properties:
                host: {type: string, pattern: "^[a-z.]+$"}
                password: {type: string, format: uuid}
                mode: {type: string, enum: [fast, safe], default: safe}
                port: {x-kubernetes-int-or-string: true}
                headers: {type: object, additionalProperties: {type: string, maxLength: 8}}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
                replicas:
                  type: object
                  properties:
                    min: {type: integer, minimum: 0, default: 1}
                    max: {type: integer, default: 2}
                  x-kubernetes-validations:
                    - {rule: self.min <= self.max, message: min must not exceed max}
                    - {rule: self.max >= oldSelf.max, message: max only grows}
                routes:
                  type: array
                  maxItems: 10
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [path]
                  items:
                    type: object
                    required: [path]
                    properties:
                      path: {type: string, maxLength: 100, x-kubernetes-validations: [{rule: "self.startsWith('/')"}]}
                      weight: {type: number}
