# Usage: awk -f amalgamate.awk -v version=V -v embedded=FOLDER FILE...
#
# Joins public headers into one header, or sources into one source, on standard output. FOLDER has
# the generated files that sources include.
#
# A name that belongs to one source or private header gets that file's name in front: `flush` in
# stream.c becomes `stream__flush`. All are renamed, since a name may also clash with one in a
# system header that only another file includes. These stay as they are: names that begin with
# oklo_, members, and names that assembly, # or ## may spell.
#
# Tokens are numbered through all files, and these are known of each:
#   text, before    the token, and the spaces and comments ahead of it
#   line            its line in its file
#   directive       the first token of the directive that it is in, or 0
#   inside          the innermost open bracket, or 0
#   argument        how many commas of that bracket precede it

function fail(message) {
    print "amalgamate: " message | "cat >&2"
    exit 1
}

# ---- Reading ----

function add_token(token, number) {
    text[++count] = token
    before[count] = skipped
    line[count] = number
    skipped = ""
    if (token == "#" && !in_directive) {
        in_directive = count
        bracket_of_code = bracket
        bracket = 0
    }
    directive[count] = in_directive
    if (token ~ /^[])}]$/)
        bracket = inside[bracket]
    inside[count] = bracket + 0
    argument[count] = commas[bracket + 0] + 0
    if (token == ",")
        commas[bracket + 0]++
    if (token ~ /^[[({]$/)
        bracket = count
}

function split_line(rest, number,    size, is_token, continues) {
    continues = rest ~ /\\$/
    for (; rest != ""; rest = substr(rest, size + 1)) {
        is_token = 0
        if (in_comment) {
            in_comment = !(size = index(rest, "*/"))
            size = in_comment ? length(rest) : size + 1
        } else if (substr(rest, 1, 2) == "/*") {
            in_comment = size = 2
        } else if (match(rest, /^([ \t\\]+|\/\/.*)/)) {
            size = RLENGTH
        } else {
            match(rest, /^([A-Za-z0-9_]+|"([^"\\]|\\.)*"|'([^'\\]|\\.)*'|->|##|\.\.\.)/)
            size = RSTART ? RLENGTH : 1
            is_token = 1
        }
        if (is_token)
            add_token(substr(rest, 1, size), number)
        else
            skipped = skipped substr(rest, 1, size)
    }
    if (in_directive && !continues && !in_comment) {
        add_token("\n", number)
        directive_end[in_directive] = count
        in_directive = 0
        bracket = bracket_of_code
    } else {
        skipped = skipped "\n"
    }
}

function split_file(file,    content, number, status) {
    first[file] = count + 1
    while ((status = (getline content < file)) > 0)
        split_line(content, ++number)
    if (status < 0)
        fail("cannot read " file)
    close(file)
    if (bracket)
        fail(file ":" line[bracket] ": this bracket is not closed, if both sides of each #if count")
    add_token("", number)
    last[file] = count
}

function is_directive(at, name) {
    return directive[at] == at && text[at + 1] == name
}

# The file that the directive at this token includes in quotes, or "".
function included(file, at,    name, path) {
    if (!is_directive(at, "include") || text[at + 2] !~ /^"/)
        return ""
    name = substr(text[at + 2], 2, length(text[at + 2]) - 2)
    if (name ~ /\.inc$/)
        return embedded "/" name
    path = "/" file
    sub(/[^\/]*$/, "", path)
    path = path name
    while (sub(/\/[^\/.]+\/\.\.\//, "/", path))
        continue
    return substr(path, 2)
}

function is_public(file) {
    return file ~ /\.h$/ && file !~ /_private\.h$/
}

# Marks the tokens that are under an #if, other than a header's guard.
function find_conditions(file,    at, depth) {
    depth = (file ~ /\.h$/ && is_directive(first[file], "ifndef")) ? -1 : 0
    for (at = first[file]; at <= last[file]; at++) {
        if (directive[at] == at)
            depth += (text[at + 1] ~ /^if/) - (text[at + 1] == "endif")
        if (depth > 0)
            conditional[at]
    }
}

function load(file,    at, header) {
    if (file in first)
        return
    split_file(file)
    find_conditions(file)
    for (at = first[file]; at <= last[file]; at++) {
        if ((header = included(file, at)) ~ /\.h$/) {
            load(header)
            inherit(file, header)
        } else if (is_directive(at, "define")) {
            study_macro(file, at)
        }
    }
    if (!is_public(file))
        choose_names(file)
}

# ---- Telling what a name is ----

function is_name(at) {
    return text[at] ~ /^[A-Za-z][A-Za-z0-9_]*$/
}

function is_tag(at) {
    return text[at - 1] ~ /^(struct|union|enum)$/
}

# "struct", "union" or "enum" if the bracket opens the body of one.
function body_kind(at) {
    if (text[at] != "{")
        return ""
    return is_tag(at) ? text[at - 1] : is_tag(at - 1) ? text[at - 2] : ""
}

function is_at_file_scope(at) {
    while (body_kind(inside[at]))
        at = inside[at]
    return !inside[at]
}

# Whether the name is the one being declared, by a declaration directly inside that bracket.
function is_declarator(at, scope,    opening) {
    if (is_tag(at) || text[at] ~ /^(alignas|typeof|const)$/)
        return 0
    if (inside[at] == scope)
        return text[at - 1] != ":" && text[at + 1] text[at + 2] != "(*" &&
               text[at + 1] ~ /^([[(;,:=]|__attribute__|__asm__)$/
    opening = inside[at]
    return inside[opening] == scope && text[opening] == "(" && text[opening + 1] == "*"
}

# The macro or function, and the place among its arguments, that the token is passed to.
function parameter_of(at) {
    return text[inside[at]] == "(" ? text[inside[at] - 1] SUBSEP argument[at] : ""
}

function is_member(at,    scope) {
    if (text[at - 1] == "." || text[at - 1] == "->")
        return 1
    if (parameter_of(at) in takes_member)
        return text[at - 1] ~ /^[(,]$/
    scope = text[inside[at]] == "(" ? inside[inside[at]] : inside[at]
    return body_kind(scope) ~ /struct|union/ && is_declarator(at, scope)
}

# Learns which parameters are members or are spelled out, and the pieces that ## joins.
function study_macro(file, start,    macro, at, place, parameters) {
    macro = text[start + 2]
    at = start + 3
    if (text[at] == "(" && before[at] == "")
        for (; text[at] != ")"; at++)
            parameters[text[at]] = argument[at]
    for (; at < directive_end[start]; at++) {
        if (!(text[at] in parameters)) {
            if (text[at + 1] == "##")
                spelled[file] = spelled[file] "|" text[at] ".*"
            if (text[at - 1] == "##" && text[at] != "__VA_ARGS__")
                spelled[file] = spelled[file] "|.*" text[at]
        } else if (is_name(at)) {
            place = macro SUBSEP parameters[text[at]]
            if (is_member(at))
                takes_member[place]
            if (text[at - 1] ~ /^##?$/ || text[at + 1] == "##" || parameter_of(at) in spells)
                spells[place]
        }
    }
}

function find_spelled_names(file,    at, words) {
    for (at = first[file]; at <= last[file]; at++) {
        if (text[at] ~ /^"/ && text[inside[at] - 1] ~ /^_*(asm|volatile)_*$/ ||
            is_name(at) && parameter_of(at) in spells) {
            words = text[at]
            gsub(/\\.|[^A-Za-z0-9_]+/, " ", words)
            gsub(/^ +| +$/, "", words)
            gsub(/ +/, "|", words)
            if (words != "")
                spelled[file] = spelled[file] "|" words
        }
    }
}

# ---- Renaming. Tags have names of their own, so their keys begin with a colon. ----

function key_of(at) {
    return (is_tag(at) ? ":" : "") text[at]
}

function bind(file, key, name) {
    if ((file, key) in new_name)
        return
    new_name[file, key] = name
    keys[file] = keys[file] " " key
}

function inherit(file, header,    list, left) {
    for (left = split(keys[header], list, " "); left; left--)
        bind(file, list[left], new_name[header, list[left]])
}

function is_own_name(at, is_local) {
    if (directive[at])
        return is_directive(at - 2, "define") && !(at in conditional)
    if (is_tag(at))
        return text[at + 1] == "{" && is_at_file_scope(at)
    if (body_kind(inside[at]) == "enum")
        return (text[at - 1] ~ /^[{,]$/ || directive[at - 1]) && is_at_file_scope(at)
    return is_local && is_declarator(at, 0)
}

function prefix_for(file,    stem) {
    stem = file
    gsub(/^.*\/|\.[ch]$/, "", stem)
    gsub(/[^A-Za-z0-9]/, "_", stem)
    return stem (stem_uses[stem]++ ? stem_uses[stem] : "") "__"
}

function choose_names(file,    prefix, kept, at, is_local, in_value) {
    find_spelled_names(file)
    prefix = prefix_for(file)
    kept = "^(oklo_.*|OKLO_.*" spelled[file] ")$"
    for (at = first[file]; at <= last[file]; at++) {
        if (!inside[at] && !directive[at]) {
            if (text[at] == ";" || text[at] == "{" && text[at - 1] == ")" && !in_value)
                is_local = in_value = 0
            else if (text[at] == "static" || text[at] == "typedef")
                is_local = 1
            else if (text[at] == "=" || text[at] == ",")
                in_value = text[at] == "="
        }
        if (is_name(at) && is_own_name(at, is_local && !in_value) && text[at] !~ kept)
            bind(file, key_of(at), prefix text[at])
    }
    # A tag that a header only mentions keeps its name in the source that defines it.
    for (at = first[file]; at <= last[file]; at++)
        if (is_name(at) && is_tag(at))
            bind(file, key_of(at), text[at])
}

function spelling(file, at) {
    if (!((file, key_of(at)) in new_name) || is_member(at) ||
        directive[at] && (at == directive[at] + 1 || text[directive[at] + 1] ~ /include|pragma/))
        return text[at]
    return new_name[file, key_of(at)]
}

# ---- Writing ----

# The header has no #line, so that a message about a user's call points to a file that they have.
function resume(file, number) {
    if (!making_header)
        printf "#line %d \"%s\"\n", number, file
}

function copy(file,    content, status) {
    while ((status = (getline content < file)) > 0)
        print content
    if (status < 0)
        fail("cannot read " file)
    close(file)
}

# A macro under an #if may stand in for one of the system's, and so cannot be renamed. It is
# removed at the end of its source instead, if it was that source which defined it.
function note_macro(file, at,    name) {
    name = spelling(file, at + 2)
    printf "#define OKLO_DEFINED_%s\n", name
    resume(file, line[at])
    return "#ifdef OKLO_DEFINED_" name "\n#undef OKLO_DEFINED_" name "\n#undef " name "\n#endif\n"
}

# A header that was written under an #if is written again, and its guard does the rest.
function write(file, is_conditional,    at, other, ending) {
    if (file in written || is_public(file) && !making_header)
        return
    if (!is_conditional)
        written[file]
    printf "\n/* ======== %s ======== */\n", file
    resume(file, 1)
    for (at = first[file]; at <= last[file]; at++) {
        printf "%s", before[at]
        if ((other = included(file, at)) != "") {
            if (other ~ /\.h$/)
                write(other, is_conditional || at in conditional)
            else
                copy(other)
            at = directive_end[at]
            resume(file, line[at] + 1)
            continue
        }
        if (file ~ /\.c$/ && is_directive(at, "define") && at in conditional)
            ending = ending note_macro(file, at)
        printf "%s", spelling(file, at)
        # A #line in a branch that was not taken has no effect.
        if (text[at] == "\n" && text[directive[at] + 1] ~ /^(else|elif|endif)$/)
            resume(file, line[at] + 1)
    }
    printf "%s", ending
}

function begin_source() {
    print "#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif"
    print "/* 32-bit glibc would otherwise stop at 2 GiB and at 2038. Callers need not follow. */"
    print "#undef _FILE_OFFSET_BITS\n#define _FILE_OFFSET_BITS 64"
    print "#undef _TIME_BITS\n#define _TIME_BITS 64"
    print "#include \"oklo.h\"\n"
    print "/* What a private header offers is not all used on every system. */"
    print "#pragma GCC diagnostic ignored \"-Wunused-function\""
    print "#pragma GCC diagnostic ignored \"-Wunused-const-variable\""
}

BEGIN {
    takes_member["offsetof", 1]
    making_header = is_public(ARGV[1])
    printf "/* oklo %s. Generated by `make amalgamation`: edit the sources instead. */\n", version
    if (!making_header)
        begin_source()
    for (operand = 1; operand < ARGC; operand++) {
        load(ARGV[operand])
        write(ARGV[operand], 0)
    }
}
