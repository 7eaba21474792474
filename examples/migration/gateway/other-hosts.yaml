# What ingress-nginx answers for a host that has no Ingress. A load balancer or a monitor may ask for its two pages.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: other-hosts
  namespace: shop
spec:
  parentRefs: [{name: edge}]
  rules:
    - matches:
        - path: {type: PathPrefix, value: /}
      filters:
        - type: ExtensionRef
          extensionRef: {group: gateway.nginx.org, kind: SnippetsFilter, name: other-hosts}
---
# The Gateway API has no filter that answers by itself.
apiVersion: gateway.nginx.org/v1alpha1
kind: SnippetsFilter
metadata:
  name: other-hosts
  namespace: shop
spec:
  snippets:
    - context: http.server.location
      value: |
        location /healthz { return 200; }
        location /nginx_status { allow 127.0.0.1; allow ::1; deny all; stub_status; }
        return 404;
