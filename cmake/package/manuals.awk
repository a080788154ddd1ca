# Turns one --help into a manual page, or into a case of a completion: `form` is man, bash or zsh.
# Each item of the help is a heading, an entry (an option or a command, with its text) or a line.

function add(what, line) { kind[++count] = what; text[count] = line }

/^Usage: / { usage = substr($0, 8); next }
/^[A-Z][^ ]*( [^ ]+)?:$/ { add("heading", substr($0, 1, length($0) - 1)); next }
/^       +[^ ]/ && kind[count] == "entry" {
    sub(/^ +/, "")
    text[count] = text[count] (text[count] == "" ? "" : " ") $0
    next
}
/^  +[-a-z]/ {
    sub(/^ +/, "")
    # The text starts after two spaces, or at a capitalised word where the entry fills its column.
    cut = match($0, /  +| [A-Z][a-z]/) ? RSTART : length($0) + 1
    rest = substr($0, cut)
    sub(/^ +/, "", rest)
    add("entry", rest)
    term[count] = substr($0, 1, cut - 1)
    if (match(term[count], /--[a-z0-9-]+/)) {
        flag[count] = substr(term[count], RSTART, RLENGTH)
        value[count] = substr(term[count], RSTART + RLENGTH + 1)
    }
    next
}
{ add("line", $0) }
summary == "" && /^[A-Z].*\.$/ && !/^See / { summary = $0 }

function roff(line) {
    gsub(/\\/, "\\e", line)
    gsub(/-/, "\\-", line)
    return "\\&" line
}

function write_man(    i, page, others, other_count) {
    page = name (command == "" ? "" : "-" command)
    print ".TH " toupper(page) " 1 \"\" \"qrt " version "\" \"User Commands\"\n.nh\n.ad l"
    print ".SH NAME\n" page " \\- " (summary == "" ? "Compile, run and inspect int8 plans." : summary)
    print ".SH SYNOPSIS\n" roff(usage) "\n.SH DESCRIPTION"
    for (i = 1; i <= count; i++) {
        if (kind[i] == "heading") print ".SS " roff(text[i])
        else if (kind[i] == "entry") print ".TP\n\\fB" roff(term[i]) "\\fR\n" roff(text[i])
        else if (text[i] != "") print ".PP\n" roff(text[i])
    }
    other_count = command == "" ? split(commands, others, " ") : 0
    if (other_count) print ".SH SEE ALSO"
    for (i = 1; i <= other_count; i++)
        print ".BR " name "-" others[i] " (1" (name others[i] == "qrtrun" ? "qrt" : "") ")"
}

# The words of a value such as int8|fp32, or "".
function choices(words) {
    if (words !~ /^[a-z0-9-]+(\|[a-z0-9-]+)+$/) return ""
    gsub(/\|/, " ", words)
    return words
}

function write_bash(    i, flags) {
    print "    " (command == "" ? "*" : command) ")"
    if (command == "") print "        ((COMP_CWORD > 1)) || values='" commands "'"
    for (i = 1; i <= count; i++) {
        if (flag[i] != "") flags = flags " " flag[i]
        if (choices(value[i]) != "")
            print "        [[ $before != " flag[i] " ]] || values='" choices(value[i]) "'"
    }
    print "        flags='" flags "' ;;"
}

function write_zsh(    i, help, action) {
    print (command == "" ? "*)" : command ")\n    shift words; (( CURRENT-- ))")
    print "    _arguments \\"
    for (i = 1; i <= count; i++) {
        if (flag[i] == "") continue
        help = text[i]
        gsub(/[][\\:]/, "\\\\&", help)
        gsub(/'/, "'\"'\"'", help)
        action = choices(value[i]) == "" ? "_files" : "(" choices(value[i]) ")"
        print "        '*" flag[i] (value[i] == "" ? "[" help "]" : "=[" help "]:value:" action) "' \\"
    }
    if (command == "" && commands != "")
        print "        '1: :{_alternative \"commands:command:(" commands ")\" files:file:_files}' \\"
    print "        '*:file:_files' ;;"
}

END {
    if (form == "man") write_man()
    else if (form == "bash") write_bash()
    else write_zsh()
}
