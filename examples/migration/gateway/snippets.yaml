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
# ingress-nginx drops a final slash when it redirects to HTTPS, which no filter can do.
apiVersion: gateway.nginx.org/v1alpha1
kind: SnippetsFilter
metadata:
  name: drop-final-slash
  namespace: shop
spec:
  snippets:
    - context: http.server.location
      value: |
        if ($request_uri ~ "^(.*)/$") {
          return 308 https://$host$1;
        }
