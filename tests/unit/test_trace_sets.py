import weakref

from playground import Trace
from playground.collector import collector_paused


def test_a_new_trace_and_a_copy_are_each_alone_in_a_set():
    first = Trace()
    second = Trace()
    first.trace_set.add(second)
    copy = second.with_provenance(title="copy")
    assert (second.index, second.trace_set) == (1, first.trace_set)
    assert (copy.index, copy.parent, len(copy.family)) == (0, None, 1)
    assert copy.family[0] is copy


def test_a_trace_that_joined_no_set_is_freed_without_the_collector():
    with collector_paused():
        trace = Trace()
        assert not trace.is_from_file
        reference = weakref.ref(trace)
        del trace
        assert reference() is None
