# Starts PostgreSQL as its own user, with the services' roles, for TLS connections only.
set -eu
export PGDATA=/var/lib/postgresql/data/flakeproof
secrets=/etc/flakeproof/secrets

if [ ! -d "$PGDATA" ]; then
    rm -rf "$PGDATA.new"
    initdb --pgdata "$PGDATA.new" --encoding UTF8 --locale C.UTF-8 --auth reject
    mv "$PGDATA.new" "$PGDATA"
fi
# Kubernetes gives the group access to a volume's files, which PostgreSQL refuses.
chmod 700 "$PGDATA"
# PostgreSQL's own lock goes by process numbers, which mean nothing between containers.
exec 9< "$PGDATA"
flock 9
rm -f "$PGDATA/postmaster.pid"
install -m 600 "$secrets/tls.key" /tmp/tls.key
# The superuser has no password, and so works only inside this container.
printf '%s\n' 'local all postgres peer' 'hostssl flakeproof all all scram-sha-256' \
    > "$PGDATA/pg_hba.conf"

pg_ctl start --timeout 3600 --options '-c listen_addresses='
printf '%s\n' "SELECT 'CREATE DATABASE flakeproof' WHERE NOT EXISTS
    (SELECT FROM pg_database WHERE datname = 'flakeproof') \\gexec" '\connect flakeproof' \
    'SET client_min_messages = warning;' 'SET log_min_error_statement = panic;' \
    | psql --quiet --set ON_ERROR_STOP=1 --file - --file "$secrets/roles.sql"
pg_ctl stop

exec postgres -c 'listen_addresses=*' -c max_connections=200 -c shared_buffers=256MB \
    -c ssl=on -c ssl_cert_file="$secrets/tls.crt" -c ssl_key_file=/tmp/tls.key
