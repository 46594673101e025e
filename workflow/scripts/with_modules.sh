# with_modules.sh MODULE... -- COMMAND...: loads environment modules, then becomes the command.

modules=()
while [ "$1" != -- ]; do
    modules+=("$1")
    shift
done
shift

# `module` is a shell function, which a batch job does not always inherit.
for start in "$MODULESHOME/init/bash" /etc/profile.d/{lmod,z00_lmod,modules}.sh; do
    if ! type module >/dev/null 2>&1 && [ -r "$start" ]; then
        . "$start"
    fi
done
if ! type module >/dev/null 2>&1; then
    echo "there is no \`module\` command on $HOSTNAME. Remove \`modules\` from the profile." >&2
    exit 2
fi

if ! module load "${modules[@]}" >&2; then
    echo "cannot load ${modules[*]}. Correct \`modules\` in the profile; see \`module avail\`." >&2
    exit 2
fi
exec "$@"
