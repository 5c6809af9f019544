"""Maven, whose Surefire and Failsafe plugins write the reports."""

from ralph_check.test_runners.jvm import JvmBuildTool


class Maven(JvmBuildTool):
    names = ("mvnw?",)
    test_files = ("**/*IT.{java,kt}",)
    program = "mvn"
    module_files = ("pom.xml",)
    reports = "target/{surefire,failsafe}-reports/TEST-*.xml"
