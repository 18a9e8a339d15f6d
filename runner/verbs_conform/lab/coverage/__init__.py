"""`--coverage`: builds drivers and libraries with gcov's counters, and makes a page of the counts.

gcov's own runtime writes its counters when a process exits, which no case does in the usual way.
So each guest shares some memory with a file of the host, and the counters are mapped there. They
then outlive a process that is killed, a module that is unloaded and a kernel that panics.
"""
