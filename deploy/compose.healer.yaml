# Gives the healer a Docker engine. Whoever controls the healer then controls that engine, and for
# the host's own engine that is root on the host. Tests never get the socket.
services:
  healer:
    volumes: ["${ENGINE_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock"]
    group_add: ["${ENGINE_GROUP:?the number of the group that owns the engine's socket}"]
