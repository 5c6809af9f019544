"""Gradle, whose test tasks write the reports."""

from ralph_check.test_runners.jvm import JvmBuildTool


class Gradle(JvmBuildTool):
    names = ("gradlew?",)
    test_files = ("**/src/*Test/**",)
    program = "gradle"
    module_files = ("build.gradle", "build.gradle.kts")
    root_files = ("settings.gradle", "settings.gradle.kts")
    reports = "build/test-results/**/TEST-*.xml"
