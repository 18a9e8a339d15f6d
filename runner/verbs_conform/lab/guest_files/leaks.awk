# Turns kmemleak's list into one report for each place that allocated, in the kernel log's format.
function end_object() {
    if (trace != "" && !objects[trace]++) first[trace] = size " bytes, in process " process
    trace = ""
}
/^unreferenced object/ { end_object(); size = $5 + 0 }
/^  comm / { split($0, parts, "\""); process = parts[2] }
/^    (\[<.*>\] )?([A-Za-z_][^ ]*\+)?0x/ { trace = trace "<6>" $0 "\n" }
END {
    end_object()
    for (trace in objects) {
        printf "<6>kmemleak: unreferenced objects: %d, the first of %s\n%s", objects[trace], first[trace], trace
    }
}
