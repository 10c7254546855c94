#!/bin/sh
# Runs three nodes as if on three hosts, which know each other only by name. Start it in new user,
# network, mount and process namespaces, with sluice on PATH.
# Arguments: three host names, each followed by its node's command line.
set -eu
mount -t tmpfs none /run
mkdir -p /run/secrets/sluice
echo sesame >/run/secrets/sluice/password
echo hush >/run/secrets/sluice/cluster-secret
printf '192.0.2.%s %s\n' 1 "$1" 2 "$3" 3 "$5" >/run/hosts
mount --bind /run/hosts /etc/hosts
ip link add switch type bridge
ip address add 192.0.2.254/24 dev switch
ip link set switch up

first=$1
for n in 1 2 3; do
	ip netns add "host$n"
	ip link add "port$n" type veth peer name eth0 netns "host$n"
	ip link set "port$n" master switch up
	ip -n "host$n" address add "192.0.2.$n/24" dev eth0
	ip -n "host$n" link set eth0 up
	ip -n "host$n" link set lo up
	mkdir "host$n"
	(cd "host$n" && exec ip netns exec "host$n" sh -c "$2") &
	shift 2
done

for n in 1 2 3; do
	until ip netns exec "host$n" sluice status --password sesame >"host$n/status" 2>&1; do sleep 0.1; done
	curl --noproxy '*' -fsS "http://192.0.2.$n:8379/readyz"
done
cat host3/status
curl --noproxy '*' -fsS -u :sesame "http://$first:8379/status.json"
