# As much of the controller as a plan reads: its version, and that snippets are on.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nginx-gateway
  namespace: nginx-gateway
spec:
  selector:
    matchLabels: {app: nginx-gateway}
  template:
    metadata:
      labels: {app: nginx-gateway}
    spec:
      containers:
        - name: nginx-gateway
          image: registry.example/nginx/nginx-gateway-fabric:2.6.7
          args:
            - controller
            - --gateway-ctlr-name=gateway.nginx.org/nginx-gateway-controller
            - --gatewayclass=nginx
            - --snippets
