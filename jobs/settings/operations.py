"""[mail] and [schedule]"""

from jobs.settings.fields import Section


class MailSettings(Section):
    pass


class ScheduleSettings(Section):
    pass
