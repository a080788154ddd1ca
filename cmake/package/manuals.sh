#!/bin/sh
# manuals.sh PROGRAM VERSION FOLDER
#
# Writes FOLDER/man1/*.1, and completions for bash (FOLDER/NAME) and zsh (FOLDER/_NAME), from what
# PROGRAM and each of its commands print for --help.
set -eu
program=$1 version=$2 folder=$3
name=$(basename "$program")
rm -rf "$folder"
mkdir -p "$folder/man1"

# A word is a command if the help lists it or puts it after the name, and it has a usage of its own.
commands=
for word in $("$program" --help |
    sed -nE -e 's/^  ([a-z]+) .*/\1/p' -e "s/^(.*[ '])?$name ([a-z]+).*/\\2/p" | sort -u); do
    if "$program" "$word" --help 2>/dev/null | grep -q "^Usage: $name $word"; then
        commands="$commands $word"
    fi
done

convert() { # FORM [COMMAND]
    help=$("$program" ${2:+"$2"} --help)
    printf '%s\n' "$help" | awk -f "$(dirname "$0")/manuals.awk" -v form="$1" -v name="$name" \
        -v command="${2:-}" -v commands="$commands" -v version="$version"
}

cases() { # FORM
    for command in $commands ""; do
        convert "$1" "$command"
    done
}

for command in $commands ""; do
    convert man "$command" >"$folder/man1/$name${command:+-$command}.1"
done

# The page of the command `qrt run` would take the name of the program qrt-run's.
if [ -e "$folder/man1/qrt-run.1" ] && [ "$name" = qrt ]; then
    mv "$folder/man1/qrt-run.1" "$folder/man1/qrt-run.1qrt"
fi

function=_$(printf %s "$name" | tr - _)
cat >"$folder/$name" <<END
$function() {
    local word=\${COMP_WORDS[COMP_CWORD]} before=\${COMP_WORDS[COMP_CWORD - 1]} flags values
    case \${COMP_WORDS[1]} in
$(cases bash)
    esac
    [[ \$word != -* ]] || values=\$flags
    mapfile -t COMPREPLY < <(compgen -W "\$values" -- "\$word")
}
complete -o default -F $function $name
END

cat >"$folder/_$name" <<END
#compdef $name
case \$words[2] in
$(cases zsh)
esac
END
