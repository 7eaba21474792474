# The Gateway API cannot rewrite with the groups of a regex.
apiVersion: gateway.nginx.org/v1alpha1
kind: SnippetsFilter
metadata:
  name: strip-api
  namespace: shop
spec:
  snippets:
    - context: http.server.location
      value: |
        rewrite "(?i)/api(/|$)(.*)" /$2 break;
---
# RequestRedirect gives the 308. But ingress-nginx also drops a final slash and keeps the host as it was spelt,
# which no filter can do.
apiVersion: gateway.nginx.org/v1alpha1
kind: SnippetsFilter
metadata:
  name: redirect-as-before
  namespace: shop
spec:
  snippets:
    - context: http
      value: |
        map $http_host $host_as_spelt {
          default $http_host;
          ~^([^:]*): $1;
        }
        map $request_uri $without_final_slash {
          default $request_uri;
          ~^(.*)/$ $1;
        }
    - context: http.server.location
      value: |
        return 308 https://$host_as_spelt$without_final_slash;
