"""`--ralph-complete`: an item for each story, untraced requirement and verify command."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import pytest

from ralph_check.completion.reading import OpenKind
from ralph_check.conclusion import Cause, Conclusion, Remedy
from ralph_check.loop.check import Depth, check
from ralph_check.pytest_plugin.mode import Judged, Mode
from ralph_check.reports.check_response import check_response, ping_response
from ralph_check.reports.response import Response
from ralph_check.system.text import one_line
from ralph_check.vocabulary import Ending, Verdict


class CompleteMode(Mode):
    def _results(self) -> Iterator[tuple[str, str, Judged]]:
        reading = self._reading
        open_by_story = defaultdict(list)
        for item in reading.open:
            if item.story_id:
                open_by_story[item.story_id].append(item.text)
            elif item.kind is not OpenKind.VERIFY:
                yield item.kind, one_line(item.text, 80), Judged("fail", item.text)
        for story in reading.scope.stories(reading.plan) if reading.plan else ():
            if story.id in open_by_story:
                judged = Judged("fail", "\n".join(open_by_story[story.id]))
            else:
                judged = Judged("pass", "") if story.status == "complete" else Judged("skip", "retired")
            yield "story", one_line(story.label, 80), judged
        results = {each.command: each for each in reading.verification}
        for command in reading.verify_commands:
            if result := results.get(command):
                outcome = "pass" if result.passed else "fail"
                yield "verify", command, Judged(outcome, f"{result.result}\n{result.output}", result.seconds)
            else:
                yield "verify", command, Judged("skip", "it runs once the marks say complete")

    def collect(self) -> Sequence[pytest.Item]:
        if ping_response():
            return []
        self._reading = check(self.project, self.work(), Depth.MARKS if self.option.collectonly else Depth.RECORD)
        return [self.item(group, name, partial(Judged, *judged)) for group, name, judged in self._results()]

    def conclude(self, ran: Sequence[pytest.Item], whole: bool) -> Response:
        if ping := ping_response():
            return ping
        reading = self._reading
        if reading.verdict is Ending.COMPLETE and not whole:
            reading = reading._replace(
                conclusion=Conclusion(Verdict.COULD_NOT_RUN, Cause.NARROWED, Remedy.RUN_EVERY_ITEM)
            )
        return check_response(self.project, reading, self.verbose, bool(self.option.ralph_json))
